#pragma once

#include <chrono>
#include <functional>

namespace sprat {

// Not an Error, so that nothing which handles errors swallows it.
struct Interrupted {};

// While it lives, long work on this thread asks `should_stop` about every 50 ms, and throws Interrupted on a yes.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> should_stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend void check_interrupt();

  std::function<bool()> should_stop_;
  std::chrono::steady_clock::time_point next_question_;
  InterruptScope* outer_;
};

void check_interrupt();

}  // namespace sprat
