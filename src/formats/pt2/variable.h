#pragma once

#include <functional>

#include "ir/builder.h"

// An exported graph is not pure: a write through one view changes every other view of the same memory.

namespace sprat::pt2 {

// How one tensor shows the elements of another, its base.
struct View {
  std::function<Value*(Builder&, Value* base)> read;
  // The base, with the viewed elements replaced. If this is empty, they are scattered to where `read` takes them from.
  std::function<Value*(Builder&, Value* base, Value* viewed)> write;
  // PyTorch made a copy this time, as reshape does where the strides allow no view.
  bool is_copy = false;
  // If the first argument is a list, the item that is the base.
  size_t source = 0;

  Value* written(Builder& b, Value* base, Value* viewed) const;
};

// A PyTorch tensor or number, whose value may change as the graph runs.
class Variable {
 public:
  explicit Variable(Value* value) : value_(value) {}
  // `base` must outlive the view.
  Variable(Builder& b, Variable& base, View view);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  Value* read(Builder& b);
  // `value` has this variable's type.
  void write(Builder& b, Value* value);
  // Whether anything has written to its memory.
  bool was_written() const { return root_->writes_ > 0; }

 private:
  Value* value_;
  // For a root, how many writes there have been. For a view, how many of those its value includes.
  int64_t writes_ = 0;
  Variable* root_ = this;
  Variable* base_ = nullptr;
  int depth_ = 0;
  View view_;
};

}  // namespace sprat::pt2
