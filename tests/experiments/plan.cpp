#include <stdexcept>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <slabkit/experiments/harness/plan.hpp>
#include <slabkit/experiments/maps/workload.hpp>

namespace {

using namespace slabkit::experiments;
using texts = std::vector<std::string>;

catalog example() {
  catalog all;
  const std::vector<axis> axes{count_axis("log2_n", "10"), mix_axis().quiet(), distribution_axis().quiet()};
  const auto only_small = [](point& at) { return std::string(at.count("n") > 2048 ? "too large" : ""); };
  all.add({.name = "fill", .structure = "tree", .about = "", .axes = axes, .run = {}});
  all.add({.name = "fill", .structure = "list", .about = "", .axes = axes, .run = {}, .adjust = only_small});
  all.preset("quick", {"fill/tree/log2_n:4,6"});
  return all;
}

texts names(const selection& wanted) {
  const catalog all = example();
  texts found;
  for (const planned_benchmark& each : make_plan(all, wanted).benchmarks) found.push_back(each.name);
  return found;
}

std::string complaint(const selection& wanted) {
  try {
    names(wanted);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("an experiment runs on every structure, and its name leaves out the quiet axes") {
  CHECK((names({{"fill"}, {}, {}}) == texts{"fill/tree/log2_n:10", "fill/list/log2_n:10"}));
}

TEST_CASE("a size takes any value in any spelling, and one value runs once") {
  CHECK((names({{"fill"}, {"tree"}, {"n=3e6,2^12,4096"}}) == texts{"fill/tree/n:3000000", "fill/tree/log2_n:12"}));
  CHECK((names({{"fill/tree/log2_n:2..7:4"}, {}, {}}) == texts{"fill/tree/log2_n:2", "fill/tree/log2_n:6"}));
}

TEST_CASE("a number in a name has no exponent, and reads back as it was") {
  CHECK((number_axis("share", "0", 0, 1e6).expand("share", "1e5,1e-4,0.30000000000000004") ==
         texts{"100000", "0.0001", "0.30000000000000004"}));
}

TEST_CASE("the command line overrides a preset") {
  CHECK((names({{"quick"}, {}, {}}) == texts{"fill/tree/log2_n:4", "fill/tree/log2_n:6"}));
  CHECK((names({{"quick"}, {}, {"n=5", "mix=95/5,A", "distribution=Zipf:0.80"}}) ==
         texts{"fill/tree/n:5/mix:95-5/distribution:zipf:0.8", "fill/tree/n:5/mix:ycsb_a/distribution:zipf:0.8"}));
}

TEST_CASE("a skipped point keeps its reason") {
  const catalog all = example();
  const plan planned = make_plan(all, {{"fill"}, {}, {"log2_n=11,12"}});
  CHECK(planned.benchmarks.size() == 3);
  CHECK(planned.skipped.at("fill/list").contains("too large"));
}

TEST_CASE("a mistake is named, with what would be right") {
  CHECK(complaint({{"fil"}, {}, {}}) == "there is no experiment or preset 'fil'; choose from fill, quick");
  CHECK(complaint({{"fill"}, {"heap"}, {}}) == "there is no structure 'heap'; choose from list, tree");
  CHECK(complaint({{"fill"}, {}, {"size=3"}}).starts_with("there is no axis 'size'"));
  CHECK(complaint({{"fill"}, {}, {"n"}}) == "'n' is not NAME=VALUES");
  for (const char* bad : {"n=0", "n=-1", "n=1.5", "n=", "n=nan", "n=9..3", "log2_n=64", "mix=95/6", "mix=100",
                          "mix=110/-10", "distribution=zipf:-1", "distribution=normal"}) {
    CAPTURE(bad);
    CHECK(complaint({{"fill"}, {}, {bad}}).starts_with("axis "));
  }
}

TEST_CASE("a mix deals out the whole batch in its proportions") {
  workload work{.batch = 1001};
  apply_mix("90-10", 1, work);
  CHECK(work.count_of(operation::find) == 901);
  CHECK(work.count_of(operation::insert) == 50);
  CHECK(work.count_of(operation::erase) == 50);
  apply_mix("ycsb_e", 1, work);
  CHECK(work.operations() == set_of(operation::insert, operation::scan));
}

TEST_CASE("the manual's experiment registers itself, and takes a sample for each repetition") {
  catalog all;
  for (const registration::function add : registration::all()) add(all);
  const plan planned = make_plan(all, {{"squares/n:1000"}, {}, {}});
  REQUIRE(planned.benchmarks.size() == 1);
  CHECK(planned.benchmarks[0].name == "squares/array/n:1000");

  trial running(planned.benchmarks[0].at, {.seed = 1, .repetitions = 3, .keys = {}});
  planned.benchmarks[0].source->run(running);
  CHECK(running.samples().size() == 3);
  CHECK(running.samples().back().amounts.at("items_per_second") == 1000);
}

}  // namespace
