// The state of the simulated GPU and of the host threads that drive it.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <string>
#include <unordered_map>
#include <vector>

#include <slabkit/kernels/simulated/dice.hpp>
#include <slabkit/kernels/simulated/fiber.hpp>
#include <slabkit/kernels/simulated/interface.hpp>
#include <slabkit/kernels/simulated/memory.hpp>

namespace slabkit::simulator {

struct warp;

struct host {
  fiber context;
  host* parent = nullptr;
  const task* work = nullptr;
  std::size_t index = 0;
  int running_children = 0;
  std::exception_ptr childs_exception;
};

struct kernel {
  const task* body;
  std::size_t threads;
  host* launcher;
  std::size_t started = 0;
  std::size_t finished = 0;
};

struct lane {
  fiber context;
  warp* group = nullptr;
  int id = 0;
  view sight;
  instant last_pause = 0;
  const void* code = nullptr;  // Of its latest call to the backend.

  // The collective that it waits at, or the call stack with which it asked for the active lanes.
  collective kind = collective::sync;
  lane_mask partners = 0;
  std::uint64_t value = 0;
  int source = 0;
  std::uint32_t result = 0;

  [[nodiscard]] lane_mask bit() const { return lane_mask{1} << id; }
};

struct warp {
  // A live lane is in exactly one of these three.
  lane_mask ready = 0;
  lane_mask gathering = 0;  // In `active_lanes`.
  lane_mask waiting = 0;    // In a collective.

  lane_mask napping = 0;  // Has paused, and gives way to the warp's other lanes.
  lane_mask stalled = 0;
  lane_mask frozen = 0;

  std::int64_t priority = 0;
  kernel* grid = nullptr;
  std::size_t first_thread = 0;
  std::uint32_t number = 0;
  std::uint32_t home = 0;
  std::array<lane, 32> lanes;

  [[nodiscard]] lane_mask live() const { return ready | gathering | waiting; }
  [[nodiscard]] lane_mask awake(lane_mask among) const { return among & ~stalled & ~frozen; }
  [[nodiscard]] bool can_run() const { return awake(ready | gathering) != 0; }

  template <class Visit>
  void for_each(lane_mask among, Visit visit) {
    for (; among != 0; among &= among - 1) visit(lanes[std::countr_zero(among)]);
  }
};

struct event {
  const char* what;
  const void* code;
  const void* address;
  std::uint64_t value;
  std::uint32_t warp_number;
  int lane_id;
};

/// What starts afresh with each seed.
struct schedule {
  std::uint64_t seed = 0;
  exploration plan;
  dice chance;
  instant clock = 0;
  instant last_progress = 0;
  instant last_change = 0;  // Of a word's value.
  std::uint64_t fruitless_pauses = 0;
  instant freeze_at = never;
  bool freeze_whole_warp = false;
  std::uint64_t allocations_to_grant = 0;
  std::uint64_t allocations_to_refuse = 0;
  std::uint32_t warps_started = 0;
  std::uint64_t events = 0;
  bool unwinding = false;  // Destructors' kernels would push the steps before an exception out of the trace.
  std::unordered_map<const char*, std::uint64_t> paths;
  std::exception_ptr failure;
};

class machine : public schedule {
 public:
  static constexpr std::size_t trace_length = 4096;

  /// Null while a host thread runs.
  lane* running = nullptr;
  temperament odds;
  memory_model memory;
  std::array<warp, resident_warps> warps;
  std::array<event, trace_length> trace{};

  // scheduler.cpp
  void launch(std::size_t count, const task& body);
  void concurrently(int count, const task& work);
  /// Comes before each shared access, and may run other lanes first.
  void step(const void* code);
  /// Runs others until the calling lane is ready and chosen.
  void reschedule();
  void hasten_change();
  /// Ends the schedule. The real thread throws, and the lanes are abandoned.
  [[noreturn]] void abort(const std::exception_ptr& cause);

  // lanes.cpp
  void release_gathered(warp& group);

  // explore.cpp
  [[noreturn]] void fail(const std::string& cause);
  [[nodiscard]] simulation_failure failure_from(const std::string& cause);
  [[nodiscard]] std::string describe_lanes();

  void record(const char* what, const void* address, std::uint64_t value) {
    if (running == nullptr || unwinding) return;
    trace[events++ % trace_length] = {what, running->code, address, value, running->group->number, running->id};
  }

  void note_progress() {
    last_progress = last_change = clock;
    fruitless_pauses = 0;
  }

 private:
  static void run_lane();
  static void run_host();

  void begin_run();
  void block_host();
  void admit_warps();
  void start_warp(warp& slot, kernel& grid);
  void finish_lane();
  void change_point();
  warp* choose_warp();
  lane* choose_lane();
  fiber& choose_next();
  void wake_stalled();

  host real_thread_;
  host* running_host_ = &real_thread_;
  std::deque<host> hosts_;
  std::vector<host*> idle_hosts_;
  std::vector<host*> ready_hosts_;
  std::vector<kernel*> unstarted_;
  bool lanes_are_made_ = false;
  bool aborting_ = false;
  instant change_at_ = 0;
  instant wake_at_ = never;
  std::int64_t highest_ = 0;
  std::int64_t lowest_ = 0;
};

extern machine the_machine;

}  // namespace slabkit::simulator
