#include "compose/read_options.h"

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace sprat {
namespace {

template <class Setting>
const Setting* setting_for(const Port& port, const std::map<std::string, Setting>& settings) {
  auto found = settings.find(port.name);
  if (found == settings.end() && !port.signature_name.empty()) found = settings.find(port.signature_name);
  return found != settings.end() ? &found->second : nullptr;
}

void bind_symbol(const Dim& dim, int64_t size, DimBindings& bindings) {
  const Dim known = dim.substitute(bindings);
  if (!known.symbol_name().empty()) bindings.emplace_back(known.symbol_name(), size);
}

void bind_given_shape(const DeclaredInput& input, const Ints& sizes, DimBindings& bindings) {
  const Shape& shape = input.type.shape;
  if (!std::ranges::equal(shape, to_shape(sizes), may_be_equal)) {
    usage_error("--input-shape gives '{}' the shape {}, but the model has {}, and only open sizes can change",
                input.port.name, to_string(to_shape(sizes)), to_string(shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) bind_symbol(shape[axis], sizes[axis], bindings);
}

Tensor given_constant(const DeclaredInput& input, Type type, const std::vector<double>& values) {
  const auto count = std::ssize(values);
  if (std::ranges::count(type.shape, false, &Dim::is_number) == 1) {
    for (Dim& dim : type.shape) dim = dim.is_number() ? dim : count;
  }
  if (!type.is_static() || (count != 1 && count != type.element_count())) {
    usage_error("--input-value gives '{}' {}, but its shape is {}", input.port.name, counted(count, "value"),
                to_string(type.shape));
  }
  Tensor tensor = Tensor::zeros(type);
  const size_t width = size_of(type.element);
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const double value = values[i % count];
    const Tensor element = Tensor::filled(type.with_shape({}), value);
    if (!is_float(type.element) && !type.is_quantized() && element.real_at(0) != value) {
      usage_error("--input-value gives '{}' the value {}, which {} cannot hold", input.port.name, value,
                  to_string(type.element));
    }
    std::copy_n(element.bytes().data(), width, static_cast<uint8_t*>(tensor.mutable_data()) + i * width);
  }
  return tensor;
}

}  // namespace

BoundInputs declare_inputs(Graph& graph, const std::vector<DeclaredInput>& inputs, const ReadOptions& options,
                           Notes& notes) {
  BoundInputs bound;
  for (const DeclaredInput& input : inputs) {
    if (options.seen_inputs != nullptr) options.seen_inputs->push_back(input.port);
    if (const Ints* sizes = setting_for(input.port, options.input_shapes))
      bind_given_shape(input, *sizes, bound.bindings);
  }

  std::vector<Type> types;
  for (const DeclaredInput& input : inputs) {
    const Ints* sizes = setting_for(input.port, options.input_shapes);
    Type& type = types.emplace_back(sizes != nullptr ? input.type.with_shape(to_shape(*sizes)) : input.type);
    if (options.open_batch_is_one && type.rank() > 0 && !type.shape[0].substitute(bound.bindings).is_number()) {
      notes.note(fmt::format("the open batch of '{}' becomes 1; --input-shape chooses another", input.port.name));
      bind_symbol(type.shape[0], 1, bound.bindings);
      type.shape[0] = 1;
    }
  }

  for (size_t i = 0; i < inputs.size(); ++i) {
    for (Dim& dim : types[i].shape) dim = dim.substitute(bound.bindings);
    const auto* values = setting_for(inputs[i].port, options.input_values);
    bound.values.push_back(values != nullptr
                               ? graph.add_constant(given_constant(inputs[i], types[i], *values), inputs[i].port.name)
                               : graph.add_input(inputs[i].port, types[i]));
  }
  return bound;
}

void UnsupportedNodes::add(const Origin& origin, std::string reason) {
  entries_.emplace_back(origin, std::move(reason));
}

void UnsupportedNodes::throw_if_any(std::string_view where, std::string hint) const {
  if (entries_.empty()) return;
  // A network repeats its layers, so each kind of problem is shown only a few times.
  constexpr int kMostOfOneKind = 3;
  const auto label_of = [](const Origin& origin) { return origin.module.empty() ? origin.name : origin.module; };
  std::map<std::pair<std::string, std::string>, int> totals;
  size_t operation_width = 0;
  size_t label_width = 0;
  for (const auto& [origin, reason] : entries_) {
    if (++totals[{origin.operation, reason}] > kMostOfOneKind) continue;
    operation_width = std::max(operation_width, origin.operation.size());
    label_width = std::max(label_width, label_of(origin).size());
  }

  std::string message = fmt::format("{} {} not supported{}", counted(std::ssize(entries_), "operator"),
                                    entries_.size() == 1 ? "is" : "are", where);
  std::map<std::pair<std::string, std::string>, int> shown;
  for (const auto& [origin, reason] : entries_) {
    const int place = ++shown[{origin.operation, reason}];
    const int more = totals[{origin.operation, reason}] - place;
    if (place > kMostOfOneKind) continue;
    message += fmt::format("\n  {:{}}  {:{}}", origin.operation, operation_width, label_of(origin), label_width);
    if (!origin.location.empty()) message += "  " + origin.location;
    if (!reason.empty()) message += "  (" + reason + ")";
    if (place == kMostOfOneKind && more > 0) message += fmt::format("  and {} more like it", more);
    message.erase(message.find_last_not_of(' ') + 1);
  }
  throw Error(ErrorKind::Unsupported, std::move(message), std::move(hint));
}

}  // namespace sprat
