#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

#include <slabkit/experiments/harness/plan.hpp>
#include <slabkit/experiments/harness/text.hpp>

namespace slabkit::experiments {
namespace {

using names = std::set<std::string>;

std::string listed(const names& all) { return join({std::from_range, all}); }

void require_known(const std::string& name, const names& known, const char* kind) {
  if (!known.contains(name)) {
    throw std::invalid_argument(std::format("there is no {} '{}'; choose from {}", kind, name, listed(known)));
  }
}

struct assignment {
  std::string axis_name;
  std::string values;

  static assignment of(const std::string& text, char sign) {
    const std::size_t at = text.find(sign);
    if (at == std::string::npos) throw std::invalid_argument(std::format("'{}' is not NAME{}VALUES", text, sign));
    return {.axis_name = std::string(trim(text.substr(0, at))), .values = text.substr(at + 1)};
  }
};

struct request {
  std::string experiment_name;
  std::string structure;  ///< Empty for all.
  std::vector<assignment> assignments;
  bool from_preset = false;

  static request of(const std::string& text, bool from_preset) {
    const std::vector<std::string> parts = split(text, "/");
    request parsed{.experiment_name = parts[0], .structure = {}, .assignments = {}, .from_preset = from_preset};
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (i == 1 && !parts[i].contains(':')) {
        parsed.structure = parts[i];
      } else {
        parsed.assignments.push_back(assignment::of(parts[i], ':'));
      }
    }
    return parsed;
  }
};

names axis_names(const experiment& source) {
  names all;
  for (const axis& each : source.axes) {
    all.insert(each.base_name());
    if (each.is_count) all.insert("log2_" + each.base_name());
  }
  return all;
}

/// Every combination of the axes' values. An axis takes the last assignment that names it, or else its defaults.
std::vector<point> combinations(const std::vector<axis>& axes, const std::vector<assignment>& assignments) {
  std::vector<point> points(1);
  for (const axis& dimension : axes) {
    const auto given = std::ranges::find_last_if(assignments, [&](const assignment& each) {
                         return dimension.answers_to(each.axis_name);
                       }).begin();
    const bool chosen = given != assignments.end();
    const std::vector<std::string> values = chosen ? dimension.expand(given->axis_name, given->values)
                                                   : dimension.expand(dimension.name, dimension.defaults);
    std::vector<point> extended;
    for (const point& start : points) {
      for (const std::string& value : values) extended.emplace_back(start).add(dimension, value, chosen);
    }
    points = std::move(extended);
  }
  return points;
}

class planner {
 public:
  planner(const catalog& all, const selection& wanted) : all_(all), structures_(std::from_range, wanted.structures) {
    for (const experiment& each : all.experiments) {
      known_requests_.insert(each.name);
      known_structures_.insert(each.structure);
    }
    for (const auto& [name, requests] : all.presets) known_requests_.insert(name);
    for (const std::string& name : structures_) require_known(name, known_structures_, "structure");
    for (const std::string& text : wanted.axes) overrides_.push_back(assignment::of(text, '='));
  }

  void add(const std::string& text) {
    if (const auto preset = all_.presets.find(text); preset != all_.presets.end()) {
      for (const std::string& each : preset->second) add(request::of(each, true));
      return;
    }
    const request asked = request::of(text, false);
    require_known(asked.experiment_name, known_requests_, "experiment or preset");
    if (!asked.structure.empty()) require_known(asked.structure, known_structures_, "structure");
    add(asked);
  }

  plan finish() {
    if (plan_.benchmarks.empty() && plan_.skipped.empty()) {
      throw std::invalid_argument("these experiments run on none of these structures; --list shows the pairs");
    }
    for (const assignment& each : overrides_) require_known(each.axis_name, known_axes_, "axis");
    const auto reads_keys = [](const planned_benchmark& each) { return each.source->reads_keys; };
    if (all_.options.keys && !plan_.benchmarks.empty() && std::ranges::none_of(plan_.benchmarks, reads_keys)) {
      throw std::invalid_argument("none of these experiments reads --keys");
    }
    return std::move(plan_);
  }

 private:
  void add(const request& asked) {
    const bool is_named = !asked.structure.empty();
    if (is_named && !structures_.empty() && !structures_.contains(asked.structure)) return;
    bool found = false;
    for (const experiment& each : all_.experiments) {
      if (each.name != asked.experiment_name || !selects(asked, each)) continue;
      found = true;
      add(each, asked.assignments);
    }
    if (is_named && !found) {
      plan_.skipped[asked.experiment_name + "/" + asked.structure].insert("this build does not have it");
    }
  }

  [[nodiscard]] bool selects(const request& asked, const experiment& candidate) const {
    if (!asked.structure.empty()) return candidate.structure == asked.structure;
    if (!structures_.empty()) return structures_.contains(candidate.structure);
    return candidate.in_presets || !asked.from_preset;
  }

  void add(const experiment& source, std::vector<assignment> assignments) {
    names own_axes = axis_names(source);
    for (const assignment& each : assignments) require_known(each.axis_name, own_axes, "axis");
    known_axes_.merge(own_axes);
    assignments.append_range(overrides_);

    const std::string prefix = source.name + "/" + source.structure;
    for (point& at : combinations(source.axes, assignments)) {
      if (const std::string reason = source.adjust ? source.adjust(at) : ""; !reason.empty()) {
        plan_.skipped[prefix].insert(reason);
      } else if (planned_.insert(prefix + at.suffix()).second) {
        plan_.benchmarks.push_back({.name = prefix + at.suffix(), .source = &source, .at = at});
      }
    }
  }

  const catalog& all_;
  names structures_;
  std::vector<assignment> overrides_;
  names known_requests_;
  names known_structures_;
  names known_axes_;
  names planned_;
  plan plan_;
};

}  // namespace

plan make_plan(const catalog& all, const selection& wanted) {
  planner making(all, wanted);
  for (const std::string& text : wanted.requests) making.add(text);
  return making.finish();
}

std::string describe(const catalog& all) {
  std::map<std::string, std::vector<const experiment*>> by_name;
  for (const experiment& each : all.experiments) by_name[each.name].push_back(&each);

  std::string text;
  for (const auto& [name, forms] : by_name) {
    names structures;
    for (const experiment* form : forms) structures.insert(form->structure);
    std::vector<std::string> axes;
    for (const axis& each : forms[0]->axes) axes.push_back(each.name + "=" + each.defaults);
    text += std::format("{}: {}\n  structures: {}\n  axes: {}\n", name, forms[0]->about, listed(structures),
                        join(axes, " "));
  }
  for (const auto& [name, requests] : all.presets) {
    text += std::format("\npreset {}:\n  {}\n", name, join(requests, "\n  "));
  }
  return text;
}

}  // namespace slabkit::experiments
