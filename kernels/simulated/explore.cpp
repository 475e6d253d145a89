// Running a scenario under many seeds, the faults that it can ask for, and the report of a failure.
#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sstream>
#include <string_view>

#include <dlfcn.h>

#include <slabkit/kernels/simulated/machine.hpp>

namespace slabkit::simulator {
namespace {

constexpr std::uint64_t steps_shown = 24;
constexpr std::array collective_names{"ballot", "match", "shuffle", "sum", "sync"};

machine& m = the_machine;

std::optional<std::uint64_t> setting(const char* name) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr) return std::nullopt;
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
  if (error != std::errc{} || *end != '\0') throw std::invalid_argument(std::string(name) + " must be a whole number");
  return value;
}

/// The offset in the program of the call that returns to `code`, as addr2line takes it.
std::string locate(const void* code) {
  Dl_info program{};
  if (code == nullptr || dladdr(code, &program) == 0) return "";
  std::ostringstream text;
  text << "  @0x" << std::hex << static_cast<const char*>(code) - static_cast<const char*>(program.dli_fbase) - 1;
  return text.str();
}

std::string state_of(const lane& each) {
  std::ostringstream text;
  if ((each.group->frozen & each.bit()) != 0) text << "frozen, ";
  if ((each.group->waiting & each.bit()) != 0) {
    text << "at " << collective_names[static_cast<int>(each.kind)] << " with mask 0x" << std::hex << each.partners;
  } else {
    text << (each.last_pause > m.last_change ? "waiting" : "running");
  }
  return text.str() + locate(each.code);
}

/// While it lives, a lane that follows a wild pointer fails its schedule instead of ending the program.
class fault_trap {
 public:
  fault_trap() {
    struct sigaction action{};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;  // The handler leaves by a switch, and never returns.
    sigaction(SIGSEGV, &action, &previous);
  }
  fault_trap(const fault_trap&) = delete;
  fault_trap& operator=(const fault_trap&) = delete;
  ~fault_trap() { sigaction(SIGSEGV, &previous, nullptr); }

 private:
  static void on_fault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
    if (m.running != nullptr) {
      m.record("INVALID ADDRESS", fault->si_addr, 0);
      m.fail("a lane used an invalid address");
    }
    sigaction(SIGSEGV, &previous, nullptr);
  }

  static inline struct sigaction previous{};
};

void run_schedule(const exploration& plan, std::uint64_t seed, const std::function<void(std::uint64_t)>& scenario) {
  static_cast<schedule&>(m) = {};
  m.seed = seed;
  m.plan = plan;
  m.chance = dice(seed);
  try {
    scenario(seed);
    if (m.failure) std::rethrow_exception(m.failure);  // A destructor may have swallowed it.
  } catch (const simulation_failure&) {
    throw;
  } catch (const std::exception& error) {
    throw m.failure_from(error.what());
  } catch (...) {  // A test framework's own exception, which must reach it.
    std::cerr << m.failure_from("an assertion failed").what() << '\n';
    throw;
  }
}

}  // namespace

std::string machine::describe_lanes() {
  std::ostringstream text;
  for (warp& group : warps) {
    std::map<std::string, lane_mask> states;
    group.for_each(group.live(), [&](const lane& each) { states[state_of(each)] |= each.bit(); });
    for (const auto& [state, lanes] : states) {
      text << "\n  warp " << std::dec << group.number << ", lanes 0x" << std::hex << lanes << ": " << state;
    }
  }
  return text.str();
}

simulation_failure machine::failure_from(const std::string& cause) {
  std::ostringstream text;
  text << cause << "\nseed " << seed << ", step " << clock << ". Replay it with SLABKIT_SEED=" << seed
       << "; SLABKIT_TRACE=n shows n steps, and `addr2line -Cie PROGRAM` resolves an @offset.";
  const std::uint64_t shown = std::min({setting("SLABKIT_TRACE").value_or(steps_shown), events, trace_length});
  for (std::uint64_t i = events - shown; i < events; ++i) {
    const event& step = trace[i % trace_length];
    text << "\n  warp " << std::dec << step.warp_number << " lane " << std::setw(2) << step.lane_id << "  "
         << step.what;
    if (step.address != nullptr) text << " [" << step.address << "] = 0x" << std::hex << step.value;
    text << locate(step.code);
  }
  return {text.str(), seed};
}

void machine::fail(const std::string& cause) { abort(std::make_exception_ptr(failure_from(cause))); }

coverage explore(const exploration& plan, const std::function<void(std::uint64_t)>& scenario) {
  const std::optional<std::uint64_t> only = setting("SLABKIT_SEED");
  const std::uint64_t count = only || plan.schedules == 1 ? 1 : setting("SLABKIT_SCHEDULES").value_or(plan.schedules);
  const fault_trap trap;
  const auto start_afresh = [](machine* finished) { static_cast<schedule&>(*finished) = {}; };
  const std::unique_ptr<machine, decltype(start_afresh)> afterwards(&m);
  coverage total;
  for (; total.schedules < count; ++total.schedules) {
    run_schedule(plan, only.value_or(plan.first_seed + total.schedules), scenario);
    total.steps += m.clock;
    for (const auto& [path, times] : m.paths) total.paths[path] += times;
  }
  return total;
}

std::uint64_t random(std::uint64_t bound) { return m.chance.below(bound); }
std::uint64_t steps() { return m.clock; }

std::uint64_t now() {
  ++m.clock;
  m.note_progress();
  if (m.running != nullptr) m.running->sight.visible = m.clock;
  return m.clock;
}

void freeze(std::uint64_t steps, bool whole_warp) {
  m.freeze_at = m.clock + steps;
  m.freeze_whole_warp = whole_warp;
}

void fail_allocation(std::uint64_t granted, std::uint64_t refused) {
  m.allocations_to_grant = granted;
  m.allocations_to_refuse = refused;
}

bool may_allocate() {
  if (m.allocations_to_refuse == 0) return true;
  if (m.allocations_to_grant > 0) {
    --m.allocations_to_grant;
    return true;
  }
  --m.allocations_to_refuse;
  reached("simulator.refused_allocation");
  return false;
}

void reached(const char* path) {
  ++m.paths[path];
  m.record(path, nullptr, 0);
  m.hasten_change();
}

std::uint64_t times_reached(const char* path) {
  std::uint64_t total = 0;
  for (const auto& [name, times] : m.paths) total += std::string_view(name) == path ? times : 0;
  return total;
}

}  // namespace slabkit::simulator
