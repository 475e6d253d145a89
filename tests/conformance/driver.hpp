// Makes calls on the structure under test, by any way in, and gives their results in one form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include <slabkit/tests/conformance/device.hpp>
#include <slabkit/tests/conformance/subject.hpp>
#include <slabkit/tests/history/history.hpp>

namespace slabkit::conformance {

/// Throws, which ends a simulated schedule with its seed.
void expect(bool holds, const std::string& otherwise);

/// `count` is the elements erased, counted or found; a range's is at most one more than its limit.
struct answer {
  slabkit::status status{};
  std::uint64_t count = 0;
  std::vector<element> given{};
  bool operator==(const answer&) const = default;
};

std::ostream& operator<<(std::ostream& out, const element& item);
std::ostream& operator<<(std::ostream& out, const call& made);
std::ostream& operator<<(std::ostream& out, const answer& result);

constexpr bool is_update(op what) { return what < op::find; }
constexpr bool is_insertion(op what) { return what <= op::find_or_insert; }

/// The calls up to `range_from` that the structure has.
std::vector<op> ops_of(way how);

struct manner {
  way how = way::plain;
  std::size_t threads = 0;  ///< Of ref calls; 0 gives each call its own.
  std::size_t limit = 1;    ///< The most elements that one call gives.
  std::uint64_t* clock = nullptr;
  std::array<unsigned, 3> block{256, 1, 1};
};

class structure {
 public:
  /// In a pool of its own, if it has a pool at all.
  structure();
  explicit structure(const device::pool& pool);

  std::uint64_t invoke(op what, const arguments& with = {}, way how = way::plain);
  void run(const script& calls, void* stream = nullptr);

  /// Both wait for the calls. A bulk call's items all have one `op`. `change` gives the elements added or removed.
  std::vector<answer> ask(const std::vector<call>& calls, const manner& with = {});
  std::uint64_t change(const std::vector<call>& calls, const manner& with = {});

  std::size_t size() { return invoke(op::size); }
  /// Calls `what` if the structure has it.
  void maybe(op what, std::size_t amount = 0);

  /// In order, once the quiet structure has passed `validate` and its comparator has seen only whole keys.
  std::vector<element> contents();

  /// A structure without `copy_to` is searched for these.
  void remember_keys(const std::vector<call>& calls);

 private:
  explicit structure(void* pool);

  device::array<std::uint64_t> torn_keys_{{0}};
  std::unique_ptr<void, void (*)(void*)> owner_;
  std::set<id> remembered_;
};

/// One kernel of ref calls or one bulk call, with its arrays. Starting it touches only the given stream.
class job {
 public:
  job(structure& target, std::vector<call> calls, const manner& with);

  void start(void* stream = nullptr);

  // The rest are for when its stream is done.

  [[nodiscard]] const std::vector<call>& calls() const { return calls_; }
  [[nodiscard]] way how() const { return manner_.how; }
  /// A bulk update's items have none.
  [[nodiscard]] std::vector<answer> answers() const;
  [[nodiscard]] std::uint64_t changed() const;
  /// Threads are numbered from `first_thread`.
  [[nodiscard]] std::vector<history::span> spans(std::uint64_t first_thread) const;

 private:
  void prepare_bulk();
  [[nodiscard]] std::vector<answer> ref_answers() const;
  [[nodiscard]] std::vector<answer> bulk_answers() const;

  structure* target_;
  std::vector<call> calls_;
  manner manner_;
  op what_;

  device::array<call> script_;
  device::array<outcome> outcomes_;
  device::array<element> given_;

  device::array<std::byte> keys_, values_, highs_, keys_out_, values_out_, found_;
  device::array<std::uint64_t> counts_, times_;
  std::uint64_t returned_ = 0;
  std::vector<std::vector<id>> groups_;
  element end_{};
};

/// `count` calls on the keys from `first` on, each with its key as its value.
std::vector<call> run_of(op what, id first, std::size_t count, int stride = 1);

}  // namespace slabkit::conformance
