#include "formats/pt2/sizes.h"

#include <algorithm>
#include <charconv>
#include <functional>

#include "ir/axes.h"
#include "support/checked_math.h"

namespace sprat::pt2 {
namespace {

using SymbolMeaning = std::function<Dim(const std::string&)>;

Dim apply_function(std::string_view name, const Shape& operands) {
  if (name == "Mul") return product(operands);
  if (name == "Add") {
    Dim sum = 0;
    for (const Dim& operand : operands) sum = sum + operand;
    return sum;
  }
  if (operands.size() != 2) return Dim::unknown();
  const Dim& x = operands[0];
  const Dim& y = operands[1];
  if (name == "FloorDiv" || name == "CleanDiv") return floor_divide(x, y);
  if (name == "Mod" || name == "PythonMod") return x - floor_divide(x, y) * y;
  if (!y.is_number()) return Dim::unknown();
  if ((name == "Pow" || name == "PowByNatural") && y.number() >= 0 && y.number() <= 4) {
    return product(Shape(y.number(), x));
  }
  if (name == "Max" && x.is_number()) return std::max(x.number(), y.number());
  if (name == "Min" && x.is_number()) return std::min(x.number(), y.number());
  return Dim::unknown();
}

// Reads one term of text such as "FloorDiv(Symbol('s0', integer=True), Integer(2))" off the front of `text`.
Dim read_expression(std::string_view& text, const SymbolMeaning& meaning, int depth) {
  constexpr int kDeepest = 200;
  if (depth > kDeepest) unsupported("a size's expression is nested more than {} deep", kDeepest);
  const auto take_until = [&](const char* stops) {
    const std::string_view taken = text.substr(0, text.find_first_of(stops));
    text.remove_prefix(taken.size());
    return taken;
  };
  const auto skip = [&](std::string_view prefix) {
    const bool is_there = text.starts_with(prefix);
    if (is_there) text.remove_prefix(prefix.size());
    return is_there;
  };

  const std::string_view name = take_until("(),");
  if (!skip("(")) {
    int64_t number = 0;
    const auto [stop, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    return error == std::errc() && stop == name.data() + name.size() ? Dim(number) : Dim::unknown();
  }

  Dim result;
  if (name == "Symbol" && skip("'")) {
    result = meaning(std::string(take_until("'")));
    take_until(")");
  } else {
    Shape operands = {read_expression(text, meaning, depth + 1)};
    while (skip(", ")) operands.push_back(read_expression(text, meaning, depth + 1));
    result = name == "Integer" ? operands[0] : apply_function(name, operands);
  }
  if (!skip(")")) malformed("a size's expression lacks a closing bracket");
  return result;
}

Dim read_size(const RecordedSize& size, const SymbolMeaning& meaning) {
  if (size.expression.empty()) return *size.example;
  std::string_view text = size.expression;
  return read_expression(text, meaning, 0);
}

Dim read_with_own_names(const RecordedSize& size) {
  return read_size(size, [](const std::string& name) { return Dim::symbol(name); });
}

}  // namespace

int64_t MemoryLayout::reach() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0) return 0;
    last = checked_add(last, checked_multiply(sizes[axis] - 1, strides[axis]));
  }
  return checked_add(last, 1);
}

bool MemoryLayout::is_contiguous() const { return has_order_of({sizes, strides_of(sizes)}); }

bool MemoryLayout::has_order_of(const MemoryLayout& other) const {
  if (sizes != other.sizes || strides.size() != other.strides.size()) return false;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

bool MemoryLayout::can_be_viewed_as(const Ints& other_sizes) const {
  // Wherever two neighbouring axes do not run on in memory, the other sizes must have a boundary too.
  const Ints boundaries = strides_of(other_sizes);
  int64_t inner = 1;
  int64_t next_stride = 0;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    if (inner > 1 && strides[axis] != next_stride && !contains(boundaries, inner)) return false;
    inner = checked_multiply(inner, sizes[axis]);
    next_stride = checked_multiply(strides[axis], sizes[axis]);
  }
  return true;
}

MemoryLayout example_layout(const RecordedTensor& tensor) {
  MemoryLayout layout = {.offset = tensor.offset.example.value_or(0)};
  for (const RecordedSize& size : tensor.sizes) layout.sizes.push_back(size.example.value_or(2));
  for (const RecordedSize& stride : tensor.strides) {
    if (stride.example) layout.strides.push_back(*stride.example);
  }
  const auto is_negative = [](int64_t number) { return number < 0; };
  if (layout.offset < 0 || std::ranges::any_of(layout.sizes, is_negative) ||
      std::ranges::any_of(layout.strides, is_negative)) {
    malformed("a tensor has a negative size, stride or offset");
  }
  if (layout.strides.size() != layout.sizes.size()) layout.strides = strides_of(layout.sizes);
  return layout;
}

Symbols::Symbols(const ExportedProgram& program) : ranges_(program.size_ranges) {
  std::vector<std::pair<const RecordedSize*, std::string>> derived;
  for (const ExportedArgument& input : program.graph.inputs) {
    if (input.kind != ExportedArgument::Kind::Tensor) continue;
    const std::vector<RecordedSize>& sizes = program.graph.tensor(input.text).sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const Dim size = read_with_own_names(sizes[axis]);
      const std::string name(size.symbol_name());
      if (name.empty()) {
        if (!size.is_number()) derived.emplace_back(&sizes[axis], fmt::format("{}_{}", input.text, axis));
      } else if (meanings_.emplace(name, size).second && sizes[axis].example) {
        examples_.emplace_back(name, *sizes[axis].example);
      }
    }
  }
  for (const auto& [size, name] : derived) name_derived_size(*size, name);
}

// An input's size may be a * s + b, where no input has s alone. The size then gets a symbol, and s follows from it.
void Symbols::name_derived_size(const RecordedSize& size, const std::string& name) {
  const Dim whole = read_with_own_names(size);
  if (whole.is_unknown()) return;
  const DimTerm leading = whole.terms()[0];
  const std::string& root = leading.factors[0].symbol;
  const Dim rest = whole - Dim::symbol(root) * leading.coefficient;
  if (!rest.is_number() || meanings_.contains(root)) return;
  meanings_[root] = floor_divide(Dim::symbol(name) - rest, leading.coefficient);
  derived_inputs_[size.expression] = Dim::symbol(name);
  if (size.example) examples_.emplace_back(name, *size.example);
}

void Symbols::bind(const DimBindings& bindings) {
  for (auto& [name, meaning] : meanings_) {
    meaning = meaning.substitute(bindings);
    const auto range = ranges_.find(name);
    if (!meaning.is_number() || range == ranges_.end()) continue;
    // PyTorch traces open sizes as if they were at least 2, but accepts 0 and 1 too.
    const auto [low, high] = range->second;
    const bool too_small = low && *low > 2 && meaning.number() < *low;
    if (too_small || (high && meaning.number() > *high)) {
      usage_error("the open size {} would be {}, but the model was exported for {} {}", name, meaning.number(),
                  too_small ? "at least" : "at most", too_small ? *low : *high);
    }
  }
  for (auto& [expression, meaning] : derived_inputs_) meaning = meaning.substitute(bindings);
}

Type Symbols::type_of(const RecordedTensor& tensor) const {
  const auto meaning_of = [&](const std::string& name) {
    const auto found = meanings_.find(name);
    return found != meanings_.end() ? found->second : Dim::unknown();
  };
  Type type = {tensor.element()};
  for (const RecordedSize& size : tensor.sizes) {
    const auto derived = derived_inputs_.find(size.expression);
    type.shape.push_back(derived != derived_inputs_.end() ? derived->second : read_size(size, meaning_of));
  }
  if (tensor.is_complex()) type.shape.emplace_back(2);
  return type;
}

std::optional<int64_t> Symbols::example_of(const Dim& size) const {
  const Dim example = size.substitute(examples_);
  return example.is_number() ? std::optional(example.number()) : std::nullopt;
}

}  // namespace sprat::pt2
