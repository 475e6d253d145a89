// What the lanes of a warp do together. A host thread that calls these is a warp of one lane.
#include <algorithm>
#include <array>
#include <cstdint>

#include <slabkit/kernels/simulated/machine.hpp>

namespace slabkit::simulator {
namespace {

constexpr std::uint32_t undefined_value = 0xdeadbeef;
constexpr std::uint64_t pauses_in_a_deadlock = 20'000;
constexpr std::uint32_t odds_of_moving_home = 32;

machine& m = the_machine;

// On the GPU every call is inlined, so two lanes are at one instruction only if their whole call stacks agree.
std::uint64_t hash_of_call_stack(const void* innermost, const void* top) {
  struct frame {
    const frame* caller;
    std::uint64_t return_address;
  };
  std::uint64_t hash = 0;
  for (const auto* at = static_cast<const frame*>(innermost);; at = at->caller) {
    hash = (std::rotl(hash, 23) ^ at->return_address) * 0x9e3779b97f4a7c15;
    if (at->caller <= at || at->caller >= top) return hash;
  }
}

template <class Predicate>
lane_mask lanes_where(warp& group, lane_mask among, Predicate holds) {
  lane_mask found = 0;
  group.for_each(among, [&](const lane& each) { found |= holds(each) ? each.bit() : 0; });
  return found;
}

void complete(warp& group, collective kind, lane_mask lanes) {
  std::uint32_t total = 0;
  instant visible = 0;
  instant last_acquire = 0;
  group.for_each(lanes, [&](const lane& each) {
    total += static_cast<std::uint32_t>(kind == collective::ballot ? each.value << each.id : each.value);
    visible = std::max(visible, each.sight.visible);
    last_acquire = std::max(last_acquire, each.sight.last_acquire);
  });
  group.for_each(lanes, [&](lane& each) {
    each.result = total;
    if (kind == collective::match) {
      each.result = lanes_where(group, lanes, [&](const lane& other) { return other.value == each.value; });
    } else if (kind == collective::shuffle) {
      const lane& source = group.lanes[each.source & 31];
      each.result = (lanes & source.bit()) != 0 ? static_cast<std::uint32_t>(source.value) : undefined_value;
    } else if (kind == collective::sync) {
      each.sight.visible = visible;
      each.sight.last_acquire = last_acquire;
    }
  });
  group.waiting &= ~lanes;
  group.ready |= lanes;
}

bool every_lane_waits_in_vain() {
  return std::ranges::all_of(m.warps, [](warp& group) {
    const auto still_working = [](const lane& each) { return each.last_pause <= m.last_change; };
    return lanes_where(group, group.ready & ~group.frozen, still_working) == 0;
  });
}

}  // namespace

void machine::release_gathered(warp& group) {
  const lane_mask present = group.awake(group.gathering);
  const lane& chosen = group.lanes[chance.lane_of(present)];
  lane_mask together = lanes_where(group, present, [&](const lane& each) { return each.value == chosen.value; });
  if (chance.one_in(odds.divergence)) together &= static_cast<lane_mask>(chance.roll()) | chosen.bit();
  group.for_each(together, [&](lane& each) { each.result = together; });
  group.gathering &= ~together;
  group.ready |= together;
}

int lane_id() { return m.running == nullptr ? 0 : m.running->id; }

lane_mask active_lanes() {
  if (m.running == nullptr) return 1;
  lane& self = *m.running;
  m.step(__builtin_return_address(0));
  self.value = hash_of_call_stack(__builtin_frame_address(0), self.context.stack_top());
  self.group->ready &= ~self.bit();
  self.group->gathering |= self.bit();
  m.reschedule();
  return self.result;
}

std::uint32_t meet(collective kind, lane_mask lanes, std::uint64_t value, int source) {
  if (m.running == nullptr) return kind == collective::match ? 1 : static_cast<std::uint32_t>(value);
  lane& self = *m.running;
  warp& group = *self.group;
  self.code = __builtin_return_address(0);
  self.kind = kind;
  self.partners = lanes;
  self.value = value;
  self.source = source;
  group.ready &= ~self.bit();
  group.waiting |= self.bit();
  if ((lanes & self.bit()) == 0) m.fail("a lane made a collective call whose mask leaves it out" + m.describe_lanes());

  const bool all_are_here = (group.waiting & lanes) == lanes &&
                            lanes_where(group, lanes, [&](const lane& each) { return each.partners != lanes; }) == 0;
  if (!all_are_here) {
    m.reschedule();
  } else if (lanes_where(group, lanes, [&](const lane& each) { return each.kind != kind; }) != 0) {
    m.fail("the lanes of one mask are at different kinds of collective call" + m.describe_lanes());
  } else {
    complete(group, kind, lanes);
    m.step(self.code);
  }
  return self.result;
}

std::uint32_t home() {
  if (m.running == nullptr) return 0;
  if (m.chance.one_in(odds_of_moving_home)) m.running->group->home = m.chance.below(m.odds.homes);
  return m.running->group->home;
}

void pause() {
  if (m.running == nullptr) return;
  m.step(__builtin_return_address(0));
  m.running->last_pause = m.clock;
  if (++m.fruitless_pauses >= pauses_in_a_deadlock && every_lane_waits_in_vain()) {
    m.fail("deadlock: every running lane waits, and memory no longer changes" + m.describe_lanes());
  }
  m.running->group->napping |= m.running->bit();
  m.reschedule();
}

}  // namespace slabkit::simulator
