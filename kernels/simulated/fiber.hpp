// Threads of control that switch without a system call, on stacks that outlive them.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

namespace slabkit::simulator {

/// A default fiber stands for the real thread. A fiber is never unwound, since it may be suspended in a destructor:
/// one that is no longer wanted is simply started again.
class fiber {
 public:
  fiber() : suspended_() {}
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;
  ~fiber() {}  // NOLINT(modernize-use-equals-default): it must not destroy `suspended_`.

  /// `run` never returns.
  void start(std::size_t stack_bytes, void (*run)()) {
    if (stack_.sp == nullptr) stack_ = staggered(boost::context::protected_fixedsize_stack(stack_bytes).allocate());
    std::construct_at(&suspended_, std::allocator_arg, kept_stack{stack_}, [run](boost::context::fiber&& caller) {
      leaving->suspended_ = std::move(caller);
      run();
      return boost::context::fiber();
    });
  }

  /// Called on the running fiber.
  void switch_to(fiber& next) {
    if (&next == this) return;
    leaving = this;
    boost::context::fiber caller = std::move(next.suspended_).resume();
    leaving->suspended_ = std::move(caller);
  }

  [[nodiscard]] const void* stack_top() const { return stack_.sp; }

 private:
  struct kept_stack {
    boost::context::stack_context stack;
    [[nodiscard]] boost::context::stack_context allocate() const { return stack; }
    void deallocate(boost::context::stack_context& /*stack*/) const noexcept {}
  };

  // The tops of page-aligned stacks would all compete for the same few cache sets.
  static boost::context::stack_context staggered(boost::context::stack_context stack) {
    static std::size_t made = 0;
    const std::size_t offset = (made++ * 1280) % 16384;
    stack.sp = static_cast<std::byte*>(stack.sp) - offset;
    stack.size -= offset;
    return stack;
  }

  static inline fiber* leaving = nullptr;

  union {
    boost::context::fiber suspended_;
  };
  boost::context::stack_context stack_;
};

}  // namespace slabkit::simulator
