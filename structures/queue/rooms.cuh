// Lets many calls of one kind run together, while calls of other kinds wait.
//
// Each kind of call has a *room*. A tile takes tickets as it arrives. The first to arrive after an admission is the
// next *opener*: it queues for the structure's turn, and then admits everybody who has arrived so far. But if its room
// has the turn already and nobody else wants it, it admits them at once, into the same *batch*. The last of a batch to
// leave has the structure to itself until it ends the turn.
//
// So every call is in progress during its batch's turn, and a call that ends before another begins has the lower
// ticket. Only running threads hold tickets or turns, turns are first come, first served, and a batch has a bounded
// number of admissions, so every call gets in.
#pragma once

#include <cstdint>

#include <slabkit/kernels/tile.cuh>

namespace slabkit::detail {

/// A word that has a cache line to itself.
template <class T>
struct alignas(128) padded {
  T word;
};

/// The first and end tickets of a batch so far. Tickets wrap around, and only their differences mean anything.
struct notice {
  std::uint64_t bits;

  SLABKIT_INLINE static notice of(std::uint32_t first, std::uint32_t end) {
    return {(std::uint64_t{first} << 32) | end};
  }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t first() const { return static_cast<std::uint32_t>(bits >> 32); }
  [[nodiscard]] SLABKIT_INLINE std::uint32_t end() const { return static_cast<std::uint32_t>(bits); }
};

struct room {
  static constexpr int notice_copies = 4;  // So that the waiting warps do not all read one line.

  padded<std::uint32_t> arrived;
  padded<std::uint32_t> inside;  ///< Admitted, and yet to leave.
  padded<std::uint64_t> notices[notice_copies];
  std::uint32_t admissions;  ///< To the latest batch. Only openers touch it.
  std::uint64_t served;      ///< How many calls of earlier batches succeeded.
};

struct alignas(128) turns {
  std::uint32_t requested;
  std::uint32_t current;
};

/// One tile's stay in a room. Construction, `leave` and `end_turn` are collective.
template <backend Backend>
class visit {
 public:
  SLABKIT_INLINE visit(tile<Backend> lanes, room& place, turns& order, std::uint32_t most_admissions)
      : lanes_(lanes), room_(place), turns_(order) {
    if (lanes.leads()) rank_ = enter(most_admissions);
    lanes.sync();
    rank_ = lanes.broadcast(rank_) + lanes.rank();
  }

  /// This lane's place among the calls of the batch.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t rank() const { return rank_; }

  /// True for the last tile of the batch, which then sees all that the batch did, and must call `end_turn`.
  [[nodiscard]] SLABKIT_INLINE bool leave() const {
    lanes_.sync();
    const auto size = static_cast<std::uint32_t>(lanes_.size());
    const bool last = lanes_.leads() && Backend::fetch_sub(&room_.inside.word, size, acq_rel{}) == size;
    lanes_.sync();
    return lanes_.any(last);
  }

  /// For the last tile.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t batch_size() const {
    const notice batch = read_notice(0);
    return batch.end() - batch.first();
  }

  SLABKIT_INLINE void end_turn() const {
    lanes_.sync();
    if (lanes_.leads()) Backend::fetch_add(&turns_.current, 1, release{});
  }

  /// To be called before `leave`.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t turn() const { return Backend::load(&turns_.current, relaxed{}); }

  /// Waits until the whole batch has left. Pairs with `end_turn`.
  SLABKIT_INLINE void await_end_of(std::uint32_t ending) const {
    while (turn() == ending) Backend::pause(long_pause);
    Backend::fence(acquire{});
  }

 private:
  static constexpr std::uint32_t short_pause = 32;
  static constexpr std::uint32_t long_pause = 400;

  [[nodiscard]] SLABKIT_INLINE notice read_notice(std::uint32_t copy) const {
    return notice{Backend::load(&room_.notices[copy].word, relaxed{})};
  }

  /// Gives the tile's rank in its batch.
  [[nodiscard]] SLABKIT_INLINE std::uint32_t enter(std::uint32_t most_admissions) const {
    const std::uint32_t ticket = Backend::fetch_add(&room_.arrived.word, lanes_.size(), relaxed{});
    const std::uint32_t copy = Backend::home() % room::notice_copies;
    notice posted = read_notice(copy);
    for (; static_cast<std::int32_t>(posted.end() - ticket) < 0; posted = read_notice(copy)) Backend::pause(long_pause);
    Backend::fence(acquire{});  // Pairs with `post`.
    if (posted.end() == ticket) posted = open(posted, most_admissions);
    return ticket - posted.first();
  }

  [[nodiscard]] SLABKIT_INLINE notice open(notice last, std::uint32_t most_admissions) const {
    std::uint32_t end = last.end();
    const std::uint32_t admissions = Backend::load(&room_.admissions, relaxed{});
    const std::uint32_t arrived = Backend::load(&room_.arrived.word, relaxed{});
    if (may_extend(last) && admissions < most_admissions) {
      const bool batch_is_running = Backend::fetch_add(&room_.inside.word, arrived - end, relaxed{}) != 0;
      if (batch_is_running) {
        Backend::reached("rooms.extended_batch");
        return post(notice::of(last.first(), arrived), admissions + 1);
      }
      Backend::reached("rooms.missed_batch");
      end = arrived;
    }
    await_turn();
    const std::uint32_t later = Backend::load(&room_.arrived.word, relaxed{});
    Backend::fetch_add(&room_.inside.word, later - end, relaxed{});
    return post(notice::of(last.end(), later), 1);
  }

  /// Whether nobody is queueing for a turn, and the last opener has finished posting.
  [[nodiscard]] SLABKIT_INLINE bool may_extend(notice last) const {
    bool clear = Backend::load(&turns_.requested, relaxed{}) - turn() == 1;
    SLABKIT_UNROLL
    for (int copy = 0; copy < room::notice_copies; ++copy) clear &= read_notice(copy).bits == last.bits;
    return clear;
  }

  SLABKIT_INLINE void await_turn() const {
    const std::uint32_t mine = Backend::fetch_add(&turns_.requested, 1, relaxed{});
    while (turn() != mine) {
      Backend::reached("rooms.waits_for_turn");
      Backend::pause(short_pause);
    }
    Backend::fence(acquire{});  // Pairs with `end_turn`.
  }

  [[nodiscard]] SLABKIT_INLINE notice post(notice batch, std::uint32_t admissions) const {
    Backend::store(&room_.admissions, admissions, relaxed{});
    Backend::fence(release{});
    for (auto& copy : room_.notices) Backend::store(&copy.word, batch.bits, relaxed{});
    return batch;
  }

  tile<Backend> lanes_;
  room& room_;
  turns& turns_;
  std::uint32_t rank_ = 0;
};

}  // namespace slabkit::detail
