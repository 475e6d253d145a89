// A vector that any threads may append to at once. `vector_bank`, `queue` and `stack` keep their items in it.
//
// Tickets. A push adds to the count in the vector's *door*, once for all the lanes that push together, and its ticket
// is its item's index. It takes effect there, provided that the ticket is honoured.
//
// Supply. The push whose ticket begins a page is a *supplier*: it allocates that page and any nodes that are due, while
// other suppliers do the same. Full-sized blocks are alike, so each takes the next free number whoever brought it; the
// short pages are supplied in order. The blocks of a vector therefore never have a gap, even if a supplier finds the
// pool full, and a push whose page appears knows that every earlier ticket has a page too.
//
// A full pool. A supplier that fails closes the door, which voids the tickets taken from then on: their holders try
// again once it opens. When every supplier from before has reported, the closer's *verdict* is the number of tickets
// that the blocks can hold. Later tickets are refused, and the last refused push opens the door at that number. So a
// refused push changes nothing, and leaves no hole.
//
// Progress. A push waits only for the holders of tickets, which are running.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <slabkit/kernels/tile.cuh>
#include <slabkit/structures/vector_bank/page_tree.cuh>
#include <slabkit/structures/vector_bank/vector_words.cuh>

namespace slabkit::detail {

/// What an inspection of a quiet vector found.
struct vector_audit {
  std::uint64_t size;
  std::uint64_t bytes;
  std::uint64_t unsettled;  ///< Headers that show a push still in progress.
  std::uint64_t missing;    ///< Pages that should be there.
};

template <class T, backend Backend, class Tuning>
class paged_vector {
 public:
  using tree_type = page_tree<T, Backend, Tuning>;
  using map = typename tree_type::map;

  /// `slot` is null if the pool was full.
  struct place {
    T* slot;
    std::uint64_t index;
  };

  SLABKIT_INLINE paged_vector(tree_type tree, vector_header* header) : tree_(tree), header_(header) {}

  /// Pairs with the releases in `publish` and `reopen`.
  [[nodiscard]] SLABKIT_INLINE door_word door() const { return door_word{Backend::load(&header_->door, acquire{})}; }

  /// Counts the pushes in progress too.
  [[nodiscard]] SLABKIT_INLINE std::uint64_t size() const {
    const door_word seen = door();
    return seen.closed() ? std::min(seen.tickets(), capacity(supplied())) : seen.tickets();
  }

  /// Makes the vector one longer. The caller writes the item.
  [[nodiscard]] SLABKIT_INLINE place append() const {
    const door_word ticket = take_ticket();
    const std::uint64_t index = ticket.tickets();
    const std::uint32_t page = map::page_of(index);
    if (index == map::items_before(page)) supply(page);

    patience wait{*this, index};
    std::size_t spine = ticket.spine();
    while (spine == 0 && wait()) spine = door().spine();
    T* slot = spine == 0 ? nullptr : tree_.find_item(spine, index, wait);
    if (slot == nullptr) accept_refusal();
    return {slot, index};
  }

  /// Keeps the first `size` items and frees the blocks that they do not need, except for the pages from 1 up to
  /// `first_live`, which are gone already. Collective; the vector is quiet.
  SLABKIT_INLINE void truncate(tile<Backend> lanes, std::uint64_t size, std::uint32_t first_live = 0) const {
    const door_word seen = door();
    const std::uint32_t blocks = supplied().blocks();
    const std::uint32_t kept = map::pages_for(size);
    lanes.sync();
    if (blocks == 0) return;
    if (blocks != map::blocks_for(kept)) {
      tree_.prune(lanes, seen.spine(), kept, std::max(kept, first_live), map::pages_among(blocks));
    }
    if (lanes.leads()) {
      if (size == 0) tree_.deallocate(tree_.find(seen.spine(), {0, 0}), 0);
      Backend::store(&header_->supply, supply_word::of(map::blocks_for(kept), kept).bits, relaxed{});
      Backend::store(&header_->door, size == 0 ? 0 : seen.open_at(size).bits, relaxed{});
    }
    lanes.sync();
  }

  /// Takes over the items of `other`. Both are quiet, and this one is empty.
  SLABKIT_INLINE void take_over(const paged_vector& other) const {
    Backend::store(&header_->door, Backend::exchange(&other.header_->door, 0, relaxed{}), relaxed{});
    Backend::store(&header_->supply, Backend::exchange(&other.header_->supply, 0, relaxed{}), relaxed{});
  }

  [[nodiscard]] SLABKIT_INLINE vector_audit audit(std::uint32_t first_live = 0) const {
    const door_word seen = door();
    const supply_word stock = supplied();
    const std::uint32_t needed = map::pages_for(seen.tickets());
    const std::uint32_t pages = map::pages_among(stock.blocks());
    const bool settled = !seen.closed() && header_->verdict == 0 && header_->doomed == 0 && stock.reports() == needed;
    vector_audit found{seen.tickets(), map::bytes_of_first(stock.blocks()), !settled, pages < needed};
    if (seen.spine() == 0) found.missing += pages;
    for (std::uint32_t page = 1; page < pages && seen.spine() != 0; ++page) {
      if (page < first_live) {
        found.bytes -= map::bytes_of(page);
      } else if (tree_.find(seen.spine(), {page, 0}) == nullptr) {
        ++found.missing;
      }
    }
    return found;
  }

 private:
  /// Waits for a ticket's page, until the ticket is refused.
  struct patience {
    const paged_vector& vector;
    std::uint64_t index;
    std::uint32_t tries = 0;

    SLABKIT_INLINE bool operator()() {
      Backend::reached("vector.waits_for_page");
      Backend::pause(200);
      // A look at the door delays those who are taking tickets, so it is rare.
      if (++tries % 4 != 0 || !vector.door().closed()) return true;
      const std::uint64_t verdict = Backend::load(&vector.header_->verdict, acquire{});  // Pairs with `close`.
      return verdict == 0 || index < verdict - 1;
    }
  };

  [[nodiscard]] SLABKIT_INLINE supply_word supplied() const {
    return supply_word{Backend::load(&header_->supply, acquire{})};
  }

  SLABKIT_INLINE static std::uint64_t capacity(supply_word stock) {
    return map::items_before(map::pages_among(stock.blocks()));
  }

  /// The door as this lane would have found it alone.
  [[nodiscard]] SLABKIT_INLINE door_word take_ticket() const {
    for (backoff<Backend> wait;;) {
      const auto lanes = tile<Backend>::active();
      const tile<Backend> peers(lanes.match(reinterpret_cast<std::uintptr_t>(header_)));
      std::uint64_t first = 0;
      if (peers.leads()) first = Backend::fetch_add(&header_->door, peers.size(), acquire{});
      lanes.sync();
      const door_word ticket{lanes.shuffle(first, peers.leader()) + peers.rank()};
      if (!ticket.closed()) return ticket;
      Backend::reached("vector.ticket_void");
      while (door().closed()) wait();
    }
  }

  SLABKIT_INLINE void supply(std::uint32_t page) const {
    const std::uint32_t short_before = page < map::short_pages ? page : map::short_pages;
    bool failed = false;
    for (int due = map::duty(page); due != 0 && !failed; --due) {
      std::byte* block = map::items_before(page + 1) <= door_word::max_size ? tree_.allocate(page) : nullptr;
      failed = await_reports(short_before).blocks() < short_before || block == nullptr;
      if (!failed) {
        publish(block);
      } else if (block != nullptr) {
        Backend::reached("vector.short_page_missing");
        tree_.deallocate(block, page);
      }
    }
    Backend::fetch_add(&header_->supply, supply_word::one_report, release{});
    if (failed) close();
  }

  /// Pairs with the report at the end of `supply`.
  [[nodiscard]] SLABKIT_INLINE supply_word await_reports(std::uint32_t reports) const {
    for (;; Backend::pause(64)) {
      if (const supply_word stock = supplied(); stock.reports() >= reports) return stock;
    }
  }

  SLABKIT_INLINE void publish(std::byte* block) const {
    const std::uint32_t number =
        supply_word{Backend::fetch_add(&header_->supply, supply_word::one_block, relaxed{})}.blocks();
    if (number != 0) return tree_.link(door().spine(), map::name_of(number), block);
    tree_type::zero_links(block, map::spine_links);
    Backend::fetch_or(&header_->door, door_word::spine_bits(tree_.place_of(block)), release{});
  }

  SLABKIT_INLINE void close() const {
    const door_word last{Backend::fetch_or(&header_->door, door_word::closed_bit, acquire{})};
    if (last.closed()) return Backend::reached("vector.closed_already");
    const supply_word stock = await_reports(map::pages_for(last.tickets()));
    const std::uint64_t honoured = std::min(last.tickets(), capacity(stock));
    Backend::store(&header_->supply, supply_word::of(stock.blocks(), map::pages_for(honoured)).bits, relaxed{});
    if (honoured == last.tickets()) {
      Backend::reached("vector.closed_with_room");
      return reopen(honoured);
    }
    Backend::store(&header_->doomed, last.tickets() - honoured, relaxed{});
    Backend::store(&header_->verdict, honoured + 1, release{});
  }

  SLABKIT_INLINE void accept_refusal() const {
    Backend::reached("vector.refused");
    if (Backend::fetch_sub(&header_->doomed, 1, acq_rel{}) != 1) return;
    reopen(Backend::exchange(&header_->verdict, 0, relaxed{}) - 1);
  }

  SLABKIT_INLINE void reopen(std::uint64_t size) const {
    Backend::store(&header_->door, door().open_at(size).bits, release{});
  }

  tree_type tree_;
  vector_header* header_;
};

}  // namespace slabkit::detail
