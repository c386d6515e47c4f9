#include "formats/onnx/read/call.h"

#include "ir/axes.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/folding.h"

namespace sprat::onnx {

Call::Call(Scope& scope, const NodeProto& node) : b(scope.builder()), scope_(scope), node_(node) {
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute)) attributes_[attribute.name] = {given};
  }
}

Value* Call::without_scales(Builder& builder, Value* value) {
  if (!value->type().is_quantized()) return value;
  const Type plain = value->type().with_element(value->type().element);
  if (value->constant() != nullptr) return builder.constant(value->constant()->reinterpreted(plain), value->name());
  return builder.add_as(plain, Cast{plain.element}, {value});
}

Value* Call::stored(size_t index) const {
  if (!has_input(index)) malformed("input {} is missing", index);
  Value* value = scope_.lookup(node_.inputs[index]).value;
  if (value == nullptr) unsupported("input {} is a sequence", index);
  return value;
}

Value* Call::data(size_t index) const {
  Value* value = stored(index);
  return value->type().is_quantized() && value->type().quantization->per_tensor() ? value : input(index);
}

Value* Call::wide_input(size_t index) const {
  const ElementType element = input(index)->type().element;
  return is_float(element) && size_of(element) == 2 ? build::cast(b, input(index), ElementType::F32) : input(index);
}

Value* Call::like_input(Value* result) const { return build::cast(b, result, stored(0)->type().element); }

Values Call::inputs(size_t first) const {
  Values values;
  for (size_t i = first; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Values Call::sequence(size_t index) const {
  if (has_input(index)) {
    if (const std::optional<Values>& values = scope_.lookup(node_.inputs[index]).sequence) return *values;
  }
  malformed("input {} must be a sequence", index);
}

void Call::refuse_computed(size_t index) const {
  throw Error(ErrorKind::Unsupported, fmt::format("its input '{}' is only known at run time", node_.inputs[index]),
              "if that follows from the model's inputs, fix them with --input-shape or --input-value");
}

const Tensor& Call::constant(size_t index) const {
  const Tensor* tensor = input(index)->constant();
  if (tensor == nullptr) refuse_computed(index);
  return *tensor;
}

double Call::number(size_t index) const {
  const Tensor& tensor = constant(index);
  if (tensor.element_count() != 1) malformed("input {} must be one number, not {}", index, tensor.type().to_string());
  return tensor.real_at(0);
}

Shape Call::dims(size_t index) const {
  const Value* value = input(index);
  if (!is_integer(value->type().element))
    malformed("input {} must be integers, not {}", index, value->type().to_string());
  std::optional<Shape> known = known_dims(*value);
  if (!known) refuse_computed(index);
  return *std::move(known);
}

Dim Call::dim(size_t index) const {
  const Shape all = dims(index);
  if (all.size() != 1) malformed("input {} must be one number, not {}", index, all.size());
  return all[0];
}

std::optional<Ints> Call::list(std::string_view attribute, size_t index) {
  if (has(attribute)) return integers(attribute);
  return has_input(index) ? std::optional(to_ints(dims(index))) : std::nullopt;
}

const AttributeProto* Call::find(std::string_view name, AttributeProto::Kind kind) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  found->second.was_read = true;
  const AttributeProto* attribute = found->second.proto;
  if (kind != AttributeProto::Kind::Undefined && attribute->kind != AttributeProto::Kind::Undefined &&
      attribute->kind != kind) {
    malformed("its attribute '{}' has the wrong type", name);
  }
  return attribute;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) {
  if (const AttributeProto* found = find(name, AttributeProto::Kind::Int)) {
    return found->ints.empty() ? 0 : found->ints.back();
  }
  if (!otherwise) malformed("its attribute '{}' is missing", name);
  return *otherwise;
}

int64_t Call::axis(int64_t rank, std::optional<int64_t> otherwise) {
  return normalize_axis(integer("axis", otherwise), rank);
}

float Call::real(std::string_view name, float otherwise) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Float);
  if (found == nullptr) return otherwise;
  return found->floats.empty() ? 0 : found->floats.back();
}

std::string Call::text(std::string_view name, std::string_view otherwise) {
  const AttributeProto* found = find(name, AttributeProto::Kind::String);
  return found == nullptr || found->strings.empty() || found->strings.back().empty() ? std::string(otherwise)
                                                                                     : found->strings.back();
}

Ints Call::integers(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Ints);
  return found != nullptr ? found->ints : Ints{};
}

std::vector<float> Call::reals(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Floats);
  return found != nullptr ? found->floats : std::vector<float>{};
}

std::vector<std::string> Call::texts(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Strings);
  return found != nullptr ? found->strings : std::vector<std::string>{};
}

Tensor Call::tensor(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Undefined);
  if (found == nullptr || found->tensor == nullptr) malformed("its tensor '{}' is missing", name);
  return scope_.reading().tensors.load(*found->tensor);
}

const GraphProto& Call::graph(std::string_view name) {
  const AttributeProto* found = find(name, AttributeProto::Kind::Graph);
  if (found == nullptr || found->graph == nullptr) malformed("its subgraph '{}' is missing", name);
  return *found->graph;
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) find(name, AttributeProto::Kind::Undefined);
}

void Call::expect_all_understood(const Items& results) const {
  for (const auto& [name, entry] : attributes_) {
    if (!entry.was_read) unsupported("with the attribute '{}'", name);
  }
  for (size_t i = 0; i < node_.outputs.size(); ++i) {
    if (wants_output(i) && (i >= results.size() || results[i].is_missing())) unsupported("with output {}", i);
  }
}

}  // namespace sprat::onnx
