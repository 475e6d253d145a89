// What the owner does by walking a quiet structure: copying it out, checking it, and freeing it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <slabkit/kernels/buffer.cuh>
#include <slabkit/kernels/errors.cuh>
#include <slabkit/kernels/primitives/scan.cuh>
#include <slabkit/structures/core/operations.cuh>
#include <slabkit/structures/core/query_kernels.cuh>

namespace slabkit::detail {

/// A visitor that ignores everything. Others derive from it, and say in `begin` and `end` what they do for each part.
struct idle_visitor {
  static constexpr bool checks = false;
  SLABKIT_INLINE void begin(std::size_t /*part*/) {}
  SLABKIT_INLINE void pair(const auto& /*key*/, const auto& /*value*/) {}
  SLABKIT_INLINE void block(void* /*block*/, std::size_t /*bytes*/) {}
  SLABKIT_INLINE void require(bool /*holds*/, const char* /*invariant*/) {}
  SLABKIT_INLINE void end(std::size_t /*part*/) {}
};

/// A structure cut into parts, for one thread each.
template <class Core>
class walker {
  using backend_type = typename Core::backend_type;

 public:
  /// `size` is about the number of pairs. It affects only the speed.
  walker(const Core& core, std::size_t size, stream_ref<backend_type> stream)
      : core_(core),
        parts_(
            std::clamp<std::size_t>(size / pairs_a_part, fewest_parts<Core>, backend_type::on_host ? 1024 : 1 << 20)),
        starts_(parts_ + 1, stream),
        stream_(stream) {
    backend_type::launch(parts_ + 1, find_start{core, parts_, starts_.data()}, stream);
  }

  [[nodiscard]] std::size_t parts() const { return parts_; }

  template <class Visitor>
  void run(Visitor visitor) const {
    backend_type::launch(parts_, walk_part<Visitor>{core_, starts_.data(), visitor}, stream_);
  }

  struct find_start {
    Core core;
    std::size_t parts;
    typename Core::place* starts;
    SLABKIT_HD void operator()(std::size_t part) const { starts[part] = core.start(part, parts); }
  };

  template <class Visitor>
  struct walk_part {
    Core core;
    const typename Core::place* starts;
    Visitor prototype;
    SLABKIT_HD void operator()(std::size_t part) const {
      Visitor visitor = prototype;
      visitor.begin(part);
      core.walk(starts[part], starts[part + 1], visitor);
      visitor.end(part);
    }
  };

 private:
  static constexpr std::size_t pairs_a_part = 32;

  Core core_;
  std::size_t parts_;
  scratch<typename Core::place, backend_type> starts_;
  stream_ref<backend_type> stream_;
};

struct counting_visitor : idle_visitor {
  std::uint64_t* counts;
  std::uint64_t pairs = 0;
  SLABKIT_INLINE void pair(const auto& /*key*/, const auto& /*value*/) { ++pairs; }
  SLABKIT_INLINE void end(std::size_t part) const { counts[part] = pairs; }
};

template <class Form, class Keys, class Values>
struct copying_visitor : idle_visitor {
  const std::uint64_t* offsets;
  Keys keys;
  Values values;
  std::uint64_t slot = 0;
  SLABKIT_INLINE void begin(std::size_t part) { slot = offsets[part]; }
  SLABKIT_INLINE void pair(const auto& key, const auto& value) {
    write(keys, slot, Form::user_key(key));
    write(values, slot++, value);
  }
};

template <class Core, class Keys, class Values>
void copy_out(const walker<Core>& walk, Keys keys, Values values, stream_ref<typename Core::backend_type> stream) {
  using backend_type = typename Core::backend_type;
  using form = key_form<typename Core::key_type, typename Core::key_compare>;
  const scratch<std::uint64_t, backend_type> offsets(walk.parts(), stream);
  walk.run(counting_visitor{{}, offsets.data()});
  exclusive_sum<backend_type>(offsets.data(), offsets.data(), walk.parts(), stream);
  walk.run(copying_visitor<form, Keys, Values>{{}, offsets.data(), keys, values});
}

template <class Backend>
struct freeing_visitor : idle_visitor {
  slab_allocator_ref<Backend> pool;
  SLABKIT_INLINE void block(void* block, std::size_t /*bytes*/) const { pool.deallocate(block); }
};

struct findings {
  std::uint64_t pairs;
  std::uint64_t bytes;
  std::uint32_t faults;
  char first_fault[124];
};

template <class Backend>
struct checking_visitor : idle_visitor {
  static constexpr bool checks = true;
  findings* found;
  std::uint64_t pairs = 0;
  std::uint64_t bytes = 0;

  SLABKIT_INLINE void pair(const auto& /*key*/, const auto& /*value*/) { ++pairs; }
  SLABKIT_INLINE void block(void* /*block*/, std::size_t size) {
    bytes += slab_allocator_ref<Backend>::block_bytes(size);
  }
  SLABKIT_INLINE void require(bool holds, const char* invariant) const {
    if (!holds) report(found, invariant);
  }
  SLABKIT_INLINE void end(std::size_t /*part*/) const {
    Backend::fetch_add(&found->pairs, pairs, relaxed{});
    Backend::fetch_add(&found->bytes, bytes, relaxed{});
  }

  /// The host cannot read a literal through a device address, so the text is copied.
  SLABKIT_NOINLINE static void report(findings* found, const char* invariant) {
    if (Backend::exchange(&found->faults, 1, relaxed{}) != 0) return;
    for (std::size_t i = 0; invariant[i] != 0 && i + 1 < sizeof(found->first_fault); ++i) {
      found->first_fault[i] = invariant[i];
    }
  }
};

template <class Core>
void check_structure(const Core& core, const ledger::shard& totals, stream_ref<typename Core::backend_type> stream) {
  using backend_type = typename Core::backend_type;
  scratch<findings, backend_type> shared(1, stream);
  shared.zero(stream);
  walker<Core>(core, totals.size, stream).run(checking_visitor<backend_type>{{}, shared.data()});
  const findings found = fetch<backend_type>(shared.data(), stream);

  const auto require = [](bool holds, const std::string& invariant) {
    if (!holds) throw broken_invariant("slabkit: broken invariant: " + invariant);
  };
  require(found.faults == 0, found.first_fault);
  require(found.pairs == static_cast<std::uint64_t>(totals.size),
          "the size, " + std::to_string(totals.size) + ", is the number of pairs, " + std::to_string(found.pairs));
  require(
      found.bytes == static_cast<std::uint64_t>(totals.bytes),
      "the bytes held, " + std::to_string(totals.bytes) + ", are those of the nodes, " + std::to_string(found.bytes));
}

}  // namespace slabkit::detail
