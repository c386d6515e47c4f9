#pragma once

#include "formats/pt2/exported.h"

namespace sprat::pt2 {

// Where a tensor's elements lay in memory for the example inputs, counted in elements.
struct MemoryLayout {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;

  // From the first element to past the last.
  int64_t reach() const;
  // Strides of axes of size 1 never matter.
  bool is_contiguous() const;
  bool has_order_of(const MemoryLayout& other) const;
  // Whether a reshape to those sizes gives a view, and not a copy.
  bool can_be_viewed_as(const Ints& other_sizes) const;
};

// A tensor whose size depends on the data counts as contiguous.
MemoryLayout example_layout(const RecordedTensor& tensor);

// Gives PyTorch's symbolic sizes their meaning. Those that the inputs' shapes do not settle are unknown.
class Symbols {
 public:
  // Takes the symbols from the program's inputs.
  explicit Symbols(const ExportedProgram& program);

  // Throws Usage if a size is outside the range that the program was exported for.
  void bind(const DimBindings& bindings);

  // A complex tensor gains a last axis of two.
  Type type_of(const RecordedTensor& tensor) const;
  // The size for the example inputs. PyTorch's guards promise that comparisons of sizes always go as they did then.
  std::optional<int64_t> example_of(const Dim& size) const;
  const DimBindings& examples() const { return examples_; }

 private:
  void name_derived_size(const RecordedSize& size, const std::string& name);

  std::map<std::string, Dim> meanings_;
  std::map<std::string, Dim> derived_inputs_;  // by expression
  std::map<std::string, SizeRange> ranges_;
  DimBindings examples_;
};

}  // namespace sprat::pt2
