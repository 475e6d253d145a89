// Threads that are kept between launches, since starting one costs as much as hundreds of map operations.
//
// A job gets an idle thread, or else a new one, and never queues. So jobs may wait for each other and start others.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>

namespace slabkit::detail {

/// A thread that lasts as long as the process, so that even a static object's destructor can launch.
class kept_thread {
 public:
  /// The caller has the thread to itself until it calls `finish`.
  static kept_thread& take() {
    if (const std::scoped_lock lock(idle().mutex); idle().first != nullptr) {
      return *std::exchange(idle().first, idle().first->next_idle_);
    }
    auto made = std::make_unique<kept_thread>();
    std::thread(&kept_thread::serve, made.get()).detach();
    return *made.release();
  }

  void start(std::function<void()> job) {
    job_ = std::move(job);
    set_busy(true);
  }

  /// Waits for the job, if there is one, and gives what it threw.
  [[nodiscard]] std::exception_ptr finish() {
    wait_while_busy_is(true);
    std::exception_ptr thrown = std::exchange(thrown_, nullptr);
    const std::scoped_lock lock(idle().mutex);
    next_idle_ = std::exchange(idle().first, this);
    return thrown;
  }

 private:
  struct idle_list {
    std::mutex mutex;
    kept_thread* first = nullptr;
  };

  static idle_list& idle() {
    static idle_list* const list = [] {
      auto* const made = new idle_list;
      // A forked child has none of the threads.
      pthread_atfork([] { idle().mutex.lock(); }, [] { idle().mutex.unlock(); },
                     [] {
                       idle().first = nullptr;
                       idle().mutex.unlock();
                     });
      return made;
    }();
    return *list;
  }

  [[noreturn]] void serve() {
    for (;;) {
      wait_while_busy_is(false);
      try {
        std::exchange(job_, nullptr)();
      } catch (...) {
        thrown_ = std::current_exception();
      }
      set_busy(false);
    }
  }

  void set_busy(bool busy) {
    {
      const std::scoped_lock lock(mutex_);
      busy_ = busy;
    }
    changed_.notify_all();
  }

  void wait_while_busy_is(bool busy) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return busy_ != busy; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool busy_ = false;
  std::function<void()> job_;
  std::exception_ptr thrown_;
  kept_thread* next_idle_ = nullptr;
};

/// Calls `work(i)` for each `i` below `count`, all at once, and then throws one of their exceptions.
template <class Work>
void on_threads(int count, const Work& work) {
  if (count <= 0) return;
  if (count == 1) return work(0);
  std::vector<kept_thread*> others;
  others.reserve(count);
  std::exception_ptr first;
  try {
    // No job starts unless all have a thread, since they may wait for each other.
    for (int i = 1; i < count; ++i) others.push_back(&kept_thread::take());
    for (int i = 1; i < count; ++i) others[i - 1]->start([&work, i] { work(i); });
    work(0);
  } catch (...) {
    first = std::current_exception();
  }
  for (; !others.empty(); others.pop_back()) {  // Last first, so that the next launch gets them in the same order.
    if (const std::exception_ptr thrown = others.back()->finish(); !first) first = thrown;
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace slabkit::detail
