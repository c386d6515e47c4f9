#include "formats/pt2/call.h"

#include <algorithm>

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/folding.h"

namespace sprat::pt2 {
namespace {

using ArgumentKind = ExportedArgument::Kind;

std::string key_text(Key key) { return key.index < 0 ? fmt::format("'{}'", key.name) : std::to_string(key.index); }

void list_names(const ExportedArgument& argument, std::map<std::string, Variable*>& names) {
  if (argument.is_named()) names.emplace(argument.text, nullptr);
  for (const ExportedArgument& item : argument.items) list_names(item, names);
}

// Bools, then integers, then floats.
int category_of(ElementType element) { return is_float(element) ? 2 : static_cast<int>(is_integer(element)); }

ElementType promoted(ElementType x, ElementType y) {
  if (x == y) return x;
  if (category_of(x) != category_of(y)) return category_of(x) > category_of(y) ? x : y;
  if (size_of(x) != size_of(y)) return size_of(x) > size_of(y) ? x : y;
  return is_float(x) ? ElementType::F32 : size_of(x) == 1 ? ElementType::I16 : ElementType::I64;
}

}  // namespace

Scope::Scope(Session& shared, Builder& builder, const ExportedGraph& exported)
    : session(shared), b(builder), graph(exported) {
  for (const ExportedNode& node : graph.nodes) {
    for (const auto& [name, argument] : node.arguments) list_names(argument, names);
  }
  for (const ExportedArgument& output : graph.outputs) list_names(output, names);
}

Variable& Scope::variable(const ExportedArgument& argument) const {
  const auto literal = [&](Tensor tensor) -> Variable& { return *session.hold(b.constant(std::move(tensor))); };
  switch (argument.kind) {
    case ArgumentKind::Integer: return literal(Tensor::of<int64_t>({}, {argument.integer}));
    case ArgumentKind::Real: return literal(Tensor::of<double>({}, {argument.real}));
    case ArgumentKind::Flag: return literal(Tensor::filled({ElementType::Bool}, argument.integer));
    case ArgumentKind::Other: unsupported("an argument is neither a tensor nor a real number");
    default: break;
  }
  if (!argument.is_named()) malformed("a tensor or a number is needed");
  const auto found = names.find(argument.text);
  if (found == names.end() || found->second == nullptr) malformed("'{}' is used before it is defined", argument.text);
  return *found->second;
}

const ExportedArgument* Call::find(Key key) {
  for (size_t i = 0; i < node_.arguments.size(); ++i) {
    const auto& [name, argument] = node_.arguments[i];
    if (key.index < 0 ? name != key.name : i != static_cast<size_t>(key.index)) continue;
    was_read_[i] = true;
    return argument.kind != ArgumentKind::None ? &argument : nullptr;
  }
  return nullptr;
}

const ExportedArgument& Call::argument(Key key) {
  const ExportedArgument* found = find(key);
  if (found == nullptr) malformed("the argument {} is missing", key_text(key));
  return *found;
}

std::span<const ExportedArgument> Call::items(Key key) {
  const ExportedArgument* found = find(key);
  if (found == nullptr) return {};
  return found->kind == ArgumentKind::List ? std::span(found->items) : std::span(found, 1);
}

Values Call::optional_tensors(Key key) {
  Values values;
  for (const ExportedArgument& item : items(key)) {
    values.push_back(item.kind != ArgumentKind::None ? scope_.variable(item).read(b) : nullptr);
  }
  return values;
}

Values Call::tensors(Key key) {
  Values values = optional_tensors(key);
  if (values.empty() || std::ranges::count(values, nullptr) > 0) {
    malformed("the argument {} is not a list of tensors", key_text(key));
  }
  return values;
}

Value* Call::operand(Key key, ElementType element) {
  Value* value = tensor(key);
  const std::optional<double> number = fixed_real(key);
  if (number && is_float(element)) return b.constant(Tensor::filled({element}, *number));
  return build::cast(b, value, element);
}

ElementType Call::common_element(Key first, Key second) {
  // Within a category, tensors with axes decide before those without, and those before numbers.
  const auto standing_of = [&](Key key) {
    const Type& type = tensor(key)->type();
    if (is_tensor(key)) return std::pair(type.rank() > 0 ? 2 : 1, type.element);
    return std::pair(0, is_float(type.element) ? ElementType::F32 : type.element);
  };
  const auto [x_standing, x] = standing_of(first);
  const auto [y_standing, y] = standing_of(second);
  if (x_standing == y_standing || category_of(x) != category_of(y)) return promoted(x, y);
  return x_standing > y_standing ? x : y;
}

std::optional<double> Call::fixed_real(Key key) {
  if (!has(key) || is_tensor(key)) return std::nullopt;
  const Tensor* constant = tensor(key)->constant();
  return constant != nullptr ? std::optional(constant->real_at(0)) : std::nullopt;
}

double Call::real(Key key, std::optional<double> fallback) {
  if (fallback && !has(key)) return *fallback;
  const Tensor* constant = tensor(key)->constant();
  if (constant == nullptr) unsupported("the argument {} must be fixed when compiling", key_text(key));
  return constant->real_at(0);
}

int64_t Call::integer(Key key, std::optional<int64_t> fallback) {
  return fallback && !has(key) ? *fallback : dim(key).number();
}

std::string Call::text(Key key, std::string_view fallback) {
  if (!has(key)) return std::string(fallback);
  if (argument(key).kind != ArgumentKind::Text) malformed("the argument {} is not text", key_text(key));
  return argument(key).text;
}

std::vector<double> Call::reals(Key key) {
  std::vector<double> numbers;
  for (const ExportedArgument& item : items(key)) {
    const Tensor* constant = scope_.variable(item).read(b)->constant();
    if (constant == nullptr) unsupported("the argument {} must be fixed when compiling", key_text(key));
    numbers.push_back(constant->real_at(0));
  }
  return numbers;
}

Dim Call::dim_of(const ExportedArgument& argument) {
  if (argument.kind == ArgumentKind::Integer || argument.kind == ArgumentKind::Flag) return argument.integer;
  const Value* value = scope_.variable(argument).read(b);
  if (is_float(value->type().element)) malformed("an integer is needed, not a float");
  const std::optional<Shape> known = known_dims(*value);
  return known && known->size() == 1 ? known->front() : Dim::unknown();
}

Dim Call::dim(Key key, std::optional<Dim> fallback) {
  return fallback && !has(key) ? *fallback : dim_of(argument(key));
}

Shape Call::shape(Key key) {
  Shape sizes;
  for (const ExportedArgument& item : items(key)) sizes.push_back(dim_of(item));
  return sizes;
}

Value* Call::size_vector(Key key) { return build::stack(b, tensors(key), 0); }

int64_t Call::axis(Key key, int64_t rank, std::optional<int64_t> fallback) {
  return normalize_axis(integer(key, fallback), std::max<int64_t>(rank, 1));
}

const RecordedTensor& Call::recorded_result(size_t index) const {
  if (index >= result_count()) malformed("it has too few results");
  return scope_.graph.tensor(node_.results[index].text);
}

Type Call::result_type(size_t index) const {
  if (index < result_count() && node_.results[index].kind == ArgumentKind::Scalar) {
    return {node_.results[index].element};
  }
  Type type = scope_.session.symbols.type_of(recorded_result(index));
  type.validate();
  return type;
}

ElementType Call::result_element(size_t index) const { return result_type(index).element; }

MemoryLayout Call::result_layout() const { return example_layout(recorded_result(0)); }

MemoryLayout Call::layout(Key key) { return example_layout(scope_.graph.tensor(argument(key).text)); }

bool Call::is_result_used(size_t index) const {
  return index < result_count() && node_.results[index].is_named() && scope_.names.contains(node_.results[index].text);
}

void Call::ignore(std::initializer_list<Key> keys) {
  for (const Key key : keys) find(key);
}

void Call::expect_all_read() const {
  // The result's recorded type stands for dtype. The rest never change a value.
  static constexpr std::string_view kHarmless[] = {"dtype",         "device",       "layout",        "pin_memory",
                                                   "memory_format", "non_blocking", "cudnn_enabled", "cudnn_enable"};
  for (size_t i = 0; i < node_.arguments.size(); ++i) {
    const auto& [name, argument] = node_.arguments[i];
    if (was_read_[i] || argument.kind == ArgumentKind::None || std::ranges::count(kHarmless, name) > 0) continue;
    unsupported("with the argument '{}'", name);
  }
}

}  // namespace sprat::pt2
