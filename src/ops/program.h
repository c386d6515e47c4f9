#pragma once

#include <optional>
#include <variant>

#include "ir/graph.h"
#include "ops/kernel.h"

namespace sprat {

// A typed piece of memory that a program reads or writes.
struct Slot {
  enum class Place : uint8_t { Nowhere, Input, Output, Scratch, Constant };

  Place place = Place::Nowhere;  // an absent input, passed as a null pointer
  size_t index = 0;              // of the input, the output, or in Program::constants()
  int64_t offset = 0;            // in bytes; all scratch is one block
  Type type;

  explicit operator bool() const { return place != Place::Nowhere; }
  // The memory `elements` further on, under another type.
  Slot view(Type other, int64_t elements = 0) const {
    return {place, index, offset + elements * static_cast<int64_t>(size_of(type.element)), std::move(other)};
  }
  Slot reshaped(Shape shape) const { return view(type.with_shape(std::move(shape))); }
};

// A runtime struct that holds only int32_t fields, passed by pointer.
struct Record {
  std::string_view type_name;
  std::vector<int32_t> words;

  template <class T>
  static Record of(std::string_view type_name, const T& value) {
    const auto* first = reinterpret_cast<const int32_t*>(&value);
    return {type_name, {first, first + sizeof(T) / sizeof(int32_t)}};
  }
};

struct Argument {
  Argument(Slot slot) : value(std::move(slot)) {}        // NOLINT(google-explicit-constructor)
  Argument(Record record) : value(std::move(record)) {}  // NOLINT(google-explicit-constructor)
  Argument(float number) : value(number) {}              // NOLINT(google-explicit-constructor)
  template <class Integer>
    requires std::is_integral_v<Integer>
  Argument(Integer number) : value(static_cast<int64_t>(number)) {}  // NOLINT(google-explicit-constructor)

  // Integers fit an int32_t.
  std::variant<Slot, Record, float, int64_t> value;
};

struct Call {
  Kernel kernel;
  std::vector<Argument> arguments;
};

// One operator, for fixed types, as calls of the C kernels in runtime/generic. The executor makes the calls and the C
// writer prints them, so an operator's arithmetic is written once. Outputs never overlap inputs.
class Program {
 public:
  // An input: absent if `type` is null. Knowing that it is `constant` lets work move to compile time.
  struct Source {
    const Type* type = nullptr;
    const Tensor* constant = nullptr;
  };

  // Throws Unsupported if the operator has no kernel for these types, or a size is open.
  Program(const Attributes& attributes, std::span<const Source> inputs, std::span<const Type> results);
  explicit Program(const Node& node);

  // Constant inputs appear as Constant slots, never as Input slots.
  const std::vector<Call>& calls() const { return calls_; }
  // Some may be used by no call.
  const std::vector<Tensor>& constants() const { return constants_; }
  int64_t scratch_bytes() const { return scratch_peak_; }
  static constexpr int64_t kScratchAlignment = 8;

  // Safe to call from several threads. Throws Malformed if a kernel refuses its data, such as an index out of range.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, void* scratch) const;

  // The rest is for an operator's `lower` function.

  size_t input_count() const { return frame_.inputs.size(); }
  const std::vector<Slot>& inputs() const { return frame_.inputs; }
  Slot input(size_t index) const { return index < input_count() ? frame_.inputs[index] : Slot{}; }
  const std::vector<Slot>& outputs() const { return frame_.outputs; }
  Slot output(size_t index = 0) const { return frame_.outputs.at(index); }
  std::optional<Tensor> constant_in(const Slot& slot) const;

  Slot scratch(Type type);
  Slot constant(Tensor tensor);
  // An array of int32_t.
  Slot table(std::span<const int64_t> numbers);
  void call(Kernel kernel, std::vector<Argument> arguments);

  // Lowers another operator inside this one. apply() returns scratch, or a constant if all the inputs are.
  void apply_into(const std::vector<Slot>& outputs, const Attributes& attributes, const std::vector<Slot>& inputs);
  Slot apply(const Attributes& attributes, const std::vector<Slot>& inputs);
  Slot apply_as(const Type& storage, const Attributes& attributes, const std::vector<Slot>& inputs);

 private:
  struct Frame {
    std::vector<Slot> inputs;
    std::vector<Slot> outputs;
  };

  Frame frame_;
  std::vector<Call> calls_;
  std::vector<Tensor> constants_;
  int64_t scratch_used_ = 0;
  int64_t scratch_peak_ = 0;
};

}  // namespace sprat
