#pragma once

#include <memory>

#include "ir/fields.h"

namespace sprat {

struct Operator;

// An operator with its settings: any struct that has SPRAT_OPERATOR, immutable and cheap to copy.
class Attributes {
 public:
  template <class T>
    requires requires { T::kOperator; }
  Attributes(T value)  // NOLINT(google-explicit-constructor)
      : op_(&T::kOperator), data_(std::make_shared<T>(std::move(value))) {}
  // The operator's defaults.
  explicit Attributes(const Operator& op);

  const Operator& op() const { return *op_; }
  // The operator's name or, in a family, the member's: "conv", "add", "max_pool".
  std::string_view name() const;

  template <class T>
  bool is() const {
    return op_ == &T::kOperator;
  }
  template <class T>
  const T* get_if() const {
    return is<T>() ? static_cast<const T*>(data_.get()) : nullptr;
  }
  template <class T>
  const T& as() const {
    if (!is<T>()) refuse_cast(T::kOperator);
    return *static_cast<const T*>(data_.get());
  }

  // The fields, to read. To change them, write through the fields of a fresh copy().
  std::vector<Field> fields() const;
  Attributes copy() const;

  // The first field of type F, such as Activation or Layout, or null if the operator has none.
  template <class F>
  const F* find() const {
    for (const Field& field : fields()) {
      if (F* const* pointer = std::get_if<F*>(&field.pointer)) return *pointer;
    }
    return nullptr;
  }
  // A copy with that field, which must exist, set to `value`.
  template <class F>
  Attributes with(const F& value) const {
    Attributes changed = copy();
    *const_cast<F*>(changed.find<F>()) = value;
    return changed;
  }
  Attributes substitute(const DimBindings& bindings) const;

  uint64_t hash() const;
  // Where the settings are, to prefetch them.
  const void* address() const { return data_.get(); }
  friend bool operator==(const Attributes& a, const Attributes& b);

 private:
  [[noreturn]] void refuse_cast(const Operator& wanted) const;

  const Operator* op_;
  std::shared_ptr<void> data_;
};

}  // namespace sprat
