#include <format>
#include <string>
#include <vector>

#include <slabkit/experiments/maps/presets.hpp>

namespace slabkit::experiments {
namespace {

void add_headline(catalog& all, bool on_host) {
  all.preset("headline", {"insert", "erase", "find", "mixed", "mixed/streams:1/calls:bulk"});
  for (const char* name : {"insert", "erase", "find"}) {
    all.preset("headline", {std::format("{}/log2_n:{}/calls:plain", name, on_host ? 12 : 24)});
    if (on_host) all.preset("headline", {std::format("{}/log2_n:16/log2_batch:14/cpu_threads:1", name)});
  }
}

void add_targets(catalog& all) {
  all.preset("targets", {
                            "load/slab_map/log2_n:24",
                            "insert/slab_map/log2_n:24/log2_batch:10,16,20,24",
                            "insert/slab_map/log2_n:26/log2_batch:20",
                            "erase/slab_map/log2_n:24/log2_batch:10,16,20",
                            "find/slab_map/log2_n:24,26/log2_batch:24",
                            "range/slab_map/log2_n:24/log2_batch:20",
                            "mixed/slab_map/log2_n:24/log2_batch:22/streams:1,8",
                            "mixed/slab_map/log2_n:24/log2_batch:22/streams:1,8/dispatch:branches",
                            "ascending/slab_map/log2_batch:22",
                            "ascending_ref/slab_map/log2_batch:22",
                            "memory/slab_map/log2_n:24",
                            "insert/sorted_vector/log2_n:26/log2_batch:20",
                            "erase/sorted_vector/log2_n:26/log2_batch:20",
                            "find/sorted_vector/log2_n:26/log2_batch:24",
                            "insert/skip_list/log2_n:24/log2_batch:20",
                            "erase/skip_list/log2_n:24/log2_batch:20",
                            "find/skip_list/log2_n:24/log2_batch:24",
                            "mixed/skip_list/log2_n:24/log2_batch:22/streams:8",
                            "memory/skip_list/log2_n:24",
                        });
}

/// Each experiment's uniform case, and then the same with one thing changed.
class wide_sweep {
 public:
  wide_sweep(catalog& all, bool on_host) : all_(all), on_host_(on_host) {}

  void add_map(const std::string& map) {
    for (const char* name : {"insert", "erase", "find"}) {
      vary(name, map, uniform(), {"key:u64,wide", skews, "calls:plain,ref", "aged:4"});
      vary(name, map, uniform() + "/calls:ref", {"distribution:zipf:0.99,ascending"});
      vary(name, map, uniform(), {by_size("batch:1,33,1000,65537,1000003,16777216", "batch:1,33,1000,65536")});
      vary(name, map, uniform(), {"log2_n:10/log2_batch:9", by_size("log2_n:20,26", "log2_n:12,18")});
      vary(name, map, uniform(), {by_size("log2_n:26/log2_batch:26", "log2_n:17/log2_batch:17")});
    }
    vary("insert", map, uniform(), {"hit_rate:100", "log2_n:10"});
    vary("erase", map, uniform(), {"hit_rate:0", by_size("log2_batch:24/calls:ref", "log2_batch:16/calls:ref")});
    vary("find", map, uniform(), {"hit_rate:0", by_size("log2_n:28,30", "log2_n:20")});
    vary("update", map, uniform(), {"distribution:zipf:0.99,ascending", "calls:ref/distribution:uniform,zipf:0.99"});
    vary("range", map, by_size("log2_batch:18", "log2_n:16/log2_batch:10"),
         {"key:u64,wide", "distribution:zipf:0.99,clustered", "aged:4", "length:2",
          by_size("log2_batch:8/length:32768", "log2_batch:4/length:8192")});
    vary("mixed", map, uniform() + "/streams:1", {"key:u64,wide", skews, "aged:4", "mix:a,b,e,f", "log2_n:10"});
    vary("load", map, by_size("log2_n:24", "log2_n:16"),
         {"key:u64,wide", skews, "calls:plain,ref", by_size("n:1000,1000003,67108864", "n:1000")});
    vary("ascending_ref", map, by_size("log2_batch:20", "log2_batch:16"), {});
    vary("memory", map, by_size("log2_n:24", "log2_n:16"), {"key:u64,wide", "log2_n:10", "aged:4"});
  }

  void add_multimap(const std::string& map) {
    for (const char* name : {"insert", "erase", "find"}) vary(name, map, uniform(), {"distribution:zipf:0.99"});
    vary("mixed", map, uniform() + "/streams:1", {});
    vary("equal_keys", map, "calls:bulk", {});
    vary("equal_keys", map, by_size("log2_values:0,20", "log2_values:0,14") + "/step:insert/calls:ref", {});
  }

 private:
  static constexpr const char* skews = "distribution:zipf:0.99,clustered,ascending,descending";

  [[nodiscard]] std::string by_size(const char* on_gpu, const char* on_cpu) const { return on_host_ ? on_cpu : on_gpu; }
  [[nodiscard]] std::string uniform() const { return by_size("log2_n:24/log2_batch:20", "log2_n:16/log2_batch:12"); }

  void vary(const char* name, const std::string& map, const std::string& base,
            const std::vector<std::string>& changes) {
    const std::string request = std::format("{}/{}/{}", name, map, base);
    all_.preset("wide", {request});
    for (const std::string& change : changes) all_.preset("wide", {std::format("{}/{}", request, change)});
  }

  catalog& all_;
  bool on_host_;
};

}  // namespace

void add_presets(catalog& all, bool on_host) {
  add_headline(all, on_host);
  add_targets(all);
  wide_sweep wide(all, on_host);
  for (const char* map : {"slab_map", "skip_list"}) wide.add_map(map);
  for (const char* map : {"slab_multimap", "skip_list_multimap"}) wide.add_multimap(map);
}

}  // namespace slabkit::experiments
