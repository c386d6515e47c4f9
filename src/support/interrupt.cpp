#include "support/interrupt.h"

#include <utility>

namespace sprat {
namespace {

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

void check_interrupt() {
  InterruptScope* scope = innermost_scope;
  if (scope == nullptr || !scope->should_stop_ || std::chrono::steady_clock::now() < scope->next_question_) return;
  if (scope->should_stop_()) throw Interrupted{};
  scope->next_question_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
}

}  // namespace sprat
