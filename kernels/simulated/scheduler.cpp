// Who runs next: a host thread if one is ready, and otherwise a lane of the warp with the highest priority.
//
// Priorities move at seeded change points, and when all of a warp's lanes have paused. A change point may instead stall
// one lane, so that a lock's holder falls behind even its own warp.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include <slabkit/kernels/simulated/machine.hpp>

namespace slabkit::simulator {
namespace {

constexpr std::size_t lane_stack_bytes = 256 << 10;
constexpr std::size_t host_stack_bytes = 2 << 20;
constexpr std::int64_t first_priorities = 1 << 20;
constexpr std::uint64_t longest_stall = 4096;
constexpr std::uint32_t odds_of_giving_up_on_stragglers = 4096;

template <class T>
T take(std::vector<T>& from, std::size_t index) {
  const T taken = std::exchange(from[index], from.back());
  from.pop_back();
  return taken;
}

}  // namespace

machine the_machine;

void launch(std::size_t count, const task& body) { the_machine.launch(count, body); }
void concurrently(int count, const task& work) { the_machine.concurrently(count, work); }

void machine::launch(std::size_t count, const task& body) {
  if (running != nullptr) fail("a kernel launched a kernel");
  unwinding = std::uncaught_exceptions() > 0;
  // After a failure the structures may be in any state, so their destructors' kernels are not run.
  if (count == 0 || (failure && unwinding)) return;
  begin_run();
  kernel grid{.body = &body, .threads = count, .launcher = running_host_};
  unstarted_.push_back(&grid);
  block_host();
}

void machine::concurrently(int count, const task& work) {
  if (count <= 0) return;
  begin_run();
  host& parent = *running_host_;
  parent.running_children = count;
  for (int i = 0; i < count; ++i) {
    host& child = idle_hosts_.empty() ? hosts_.emplace_back() : *take(idle_hosts_, 0);
    child.parent = &parent;
    child.work = &work;
    child.index = i;
    child.context.start(host_stack_bytes, run_host);
    ready_hosts_.push_back(&child);
  }
  block_host();
  if (parent.childs_exception) std::rethrow_exception(std::exchange(parent.childs_exception, nullptr));
}

void machine::begin_run() {
  if (running_host_ != &real_thread_) return;
  if (!std::exchange(lanes_are_made_, true)) {
    for (warp& group : warps) {
      group.ready = group.gathering = group.waiting = group.napping = group.stalled = group.frozen = 0;
      for (int id = 0; lane& each : group.lanes) {
        each.group = &group;
        each.id = id++;
        each.context.start(lane_stack_bytes, run_lane);
      }
    }
  }
  odds = temperament::draw(chance);
  if (!plan.weak_memory) odds.stale_load = 0;
  change_at_ = clock + 1 + chance.below(odds.steps_between_changes);
  highest_ = first_priorities;
  lowest_ = 0;
  note_progress();
}

void machine::block_host() {
  host& self = *running_host_;
  self.context.switch_to(choose_next());
  if (&self != &real_thread_) return;
  wake_stalled();
  memory.settle();
  if (std::exchange(aborting_, false) && std::uncaught_exceptions() == 0) std::rethrow_exception(failure);
}

void machine::abort(const std::exception_ptr& cause) {
  failure = cause;
  fiber& self = running != nullptr ? running->context : running_host_->context;
  if (&self == &real_thread_.context) std::rethrow_exception(failure);
  aborting_ = true;
  lanes_are_made_ = false;
  running = nullptr;
  running_host_ = &real_thread_;
  real_thread_.childs_exception = nullptr;
  unstarted_.clear();
  ready_hosts_.clear();
  idle_hosts_.clear();
  for (host& each : hosts_) idle_hosts_.push_back(&each);
  self.switch_to(real_thread_.context);
  std::terminate();
}

void machine::run_host() {
  machine& m = the_machine;
  host& self = *m.running_host_;
  try {
    (*self.work)(self.index);
  } catch (...) {
    self.parent->childs_exception = std::current_exception();
  }
  if (--self.parent->running_children == 0) m.ready_hosts_.push_back(self.parent);
  m.idle_hosts_.push_back(&self);
  self.context.switch_to(m.choose_next());
}

void machine::run_lane() {
  machine& m = the_machine;
  for (const lane& self = *m.running;;) {
    std::exception_ptr thrown;
    try {
      (*self.group->grid->body)(self.group->first_thread + self.id);
    } catch (...) {
      thrown = std::current_exception();
    }
    if (thrown) m.abort(thrown);
    m.finish_lane();
  }
}

void machine::finish_lane() {
  warp& group = *running->group;
  group.ready &= ~running->bit();
  if (++group.grid->finished == group.grid->threads) ready_hosts_.push_back(group.grid->launcher);
  note_progress();
  reschedule();
}

void machine::admit_warps() {
  for (warp& slot : warps) {
    if (unstarted_.empty()) return;
    if (slot.live() != 0) continue;
    const std::size_t which = chance.below(unstarted_.size());
    kernel& grid = *unstarted_[which];
    start_warp(slot, grid);
    if (grid.started == grid.threads) take(unstarted_, which);
  }
}

void machine::start_warp(warp& slot, kernel& grid) {
  const std::size_t width = std::min<std::size_t>(32, grid.threads - grid.started);
  slot.grid = &grid;
  slot.first_thread = std::exchange(grid.started, grid.started + width);
  slot.number = warps_started++;
  slot.home = chance.below(odds.homes);
  slot.priority = static_cast<std::int64_t>(chance.below(first_priorities));
  slot.ready = ~lane_mask{0} >> (32 - width);
  slot.napping = 0;
  const view fresh{.visible = clock, .last_acquire = clock, .warp_bit = std::uint64_t{1} << (slot.number % 64)};
  slot.for_each(slot.ready, [&](lane& each) {
    each.sight = fresh;
    each.last_pause = 0;
    each.code = nullptr;
  });
}

void machine::step(const void* code) {
  running->code = code;
  if (++clock - last_progress > plan.patience) {
    fail("livelock: no lane finished in " + std::to_string(plan.patience) + " steps" + describe_lanes());
  }
  if (clock >= wake_at_) wake_stalled();
  if (clock >= freeze_at) {
    freeze_at = never;
    running->group->frozen = freeze_whole_warp ? running->group->live() : running->bit();
    ++paths["simulator.frozen"];
    record("frozen", nullptr, running->group->frozen);
  } else if (clock >= change_at_) {
    change_point();
  } else if (!chance.one_in(odds.lane_switch)) {
    return;
  }
  reschedule();
}

void machine::change_point() {
  change_at_ = clock + 1 + chance.below(2 * odds.steps_between_changes);
  warp& group = *running->group;
  if (chance.one_in(8)) group.napping = 0;
  if (chance.one_in(odds.stall)) {
    group.stalled |= running->bit();
    wake_at_ = std::min(wake_at_, clock + chance.below(longest_stall));
  } else if (odds.by_priority) {
    group.priority = --lowest_;
  } else {
    warps[chance.below(std::min<std::size_t>(warps.size(), warps_started))].priority = ++highest_;
  }
}

// A rare path is where races hide, so it draws the next change point towards it.
void machine::hasten_change() {
  if (chance.one_in(4)) change_at_ = std::min(change_at_, clock + 1 + chance.below(chance.one_of({4, 16, 64})));
}

void machine::wake_stalled() {
  wake_at_ = never;
  for (warp& group : warps) group.stalled = 0;
}

void machine::reschedule() {
  fiber& self = running->context;
  self.switch_to(choose_next());
}

fiber& machine::choose_next() {
  if (!ready_hosts_.empty()) {
    running = nullptr;
    running_host_ = take(ready_hosts_, chance.below(ready_hosts_.size()));
    return running_host_->context;
  }
  admit_warps();
  running = choose_lane();
  return running->context;
}

warp* machine::choose_warp() {
  warp* best = nullptr;
  for (warp& group : warps) {
    if (group.can_run() && (best == nullptr || group.priority > best->priority)) best = &group;
  }
  return best;
}

lane* machine::choose_lane() {
  for (;;) {
    warp* const group = choose_warp();
    if (group == nullptr) {
      if (wake_at_ != never) {
        wake_stalled();
      } else if (const auto held = std::ranges::find_if(warps, &warp::frozen); held != warps.end()) {
        held->frozen = 0;
      } else {
        fail("a collective call is never reached by all of its lanes" + describe_lanes());
      }
      continue;
    }
    if (group->awake(group->gathering) != 0 &&
        (group->awake(group->ready & ~group->napping) == 0 || chance.one_in(odds.divergence) ||
         chance.one_in(odds_of_giving_up_on_stragglers))) {
      release_gathered(*group);
    }
    const lane_mask candidates = group->awake(group->ready & ~group->napping);
    if (candidates != 0) return &group->lanes[chance.lane_of(candidates)];
    group->napping = 0;
    group->priority = --lowest_;
  }
}

}  // namespace slabkit::simulator
