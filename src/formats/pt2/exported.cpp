#include "formats/pt2/exported.h"

// RapidJSON 1.1.0 adds to a null pointer to find that a new stack has no room, which Clang's sanitizer would stop at.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace sprat::pt2 {
namespace {

constexpr int64_t kSchemaVersion = 8;
constexpr int kDeepestNesting = 32;

// A JSON value whose accessors check its kind.
class JsonView {
 public:
  JsonView(const rapidjson::Value& value, std::string_view key) : value_(&value), key_(key) {}

  std::string_view key() const { return key_; }
  bool is_list() const { return value_->IsArray(); }
  bool is_text() const { return value_->IsString(); }

  // Null counts as absent.
  std::optional<JsonView> find(const char* key) const {
    expect(value_->IsObject(), "an object");
    const auto found = value_->FindMember(key);
    if (found == value_->MemberEnd() || found->value.IsNull()) return std::nullopt;
    return JsonView(found->value, key);
  }
  JsonView operator[](const char* key) const {
    if (const auto found = find(key)) return *found;
    malformed("'{}' lacks '{}'", key_, key);
  }
  std::vector<JsonView> members() const {
    expect(value_->IsObject(), "an object");
    std::vector<JsonView> all;
    for (auto member = value_->MemberBegin(); member != value_->MemberEnd(); ++member) {
      all.emplace_back(member->value, std::string_view(member->name.GetString(), member->name.GetStringLength()));
    }
    return all;
  }
  // A union is an object with one member.
  JsonView choice() const {
    expect(value_->IsObject() && value_->MemberCount() == 1, "an object with one member");
    return members()[0];
  }
  std::vector<JsonView> items() const {
    expect(value_->IsArray(), "a list");
    std::vector<JsonView> all;
    for (const rapidjson::Value& item : value_->GetArray()) all.emplace_back(item, key_);
    return all;
  }
  std::string text() const {
    expect(is_text(), "text");
    return {value_->GetString(), value_->GetStringLength()};
  }
  bool flag() const {
    expect(value_->IsBool(), "true or false");
    return value_->GetBool();
  }
  template <class Number = int64_t>
  Number number() const {
    // PyTorch does not tell a bool from an int everywhere.
    if (value_->IsBool()) return value_->GetBool() ? 1 : 0;
    expect(is_text(), "a number");
    const char* end = value_->GetString() + value_->GetStringLength();
    Number parsed = 0;
    const auto [stop, error] = std::from_chars(value_->GetString(), end, parsed);
    expect(error == std::errc() && stop == end, "a number in range");
    return parsed;
  }

 private:
  void expect(bool holds, std::string_view wanted) const {
    if (!holds) malformed("'{}' is not {}", key_, wanted);
  }

  const rapidjson::Value* value_;
  std::string_view key_;
};

// Numbers stay text, as PyTorch's infinities are, and std::from_chars reads both exactly.
JsonView parse_json(rapidjson::Document& document, std::string_view text) {
  document.Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag>(text.data(), text.size());
  if (document.HasParseError()) {
    malformed("bad JSON at byte {}: {}", document.GetErrorOffset(), GetParseError_En(document.GetParseError()));
  }
  return {document, "the top level"};
}

RecordedSize parse_size(const JsonView& json) {
  const JsonView size = json.choice();
  if (size.key() == "as_int") return {.example = size.number()};
  RecordedSize open = {.expression = size["expr_str"].text()};
  if (open.expression.empty()) malformed("a size has an empty expression");
  if (const auto hint = size.find("hint")) open.example = (*hint)["as_int"].number();
  return open;
}

RecordedTensor parse_tensor(const JsonView& json) {
  constexpr int64_t kStrided = 7;
  RecordedTensor tensor = {.type_code = json["dtype"].number(),
                           .offset = parse_size(json["storage_offset"]),
                           .is_sparse = json["layout"].number() != kStrided};
  for (const JsonView& size : json["sizes"].items()) tensor.sizes.push_back(parse_size(size));
  for (const JsonView& stride : json["strides"].items()) tensor.strides.push_back(parse_size(stride));
  if (!tensor.is_sparse && tensor.strides.size() != tensor.sizes.size()) {
    malformed("'{}' has {} sizes, but {} strides", json.key(), tensor.sizes.size(), tensor.strides.size());
  }
  return tensor;
}

ExportedGraph parse_graph(const JsonView& json, int depth);

ExportedArgument parse_tagged(std::string_view tag, const JsonView& json, int depth) {
  using Kind = ExportedArgument::Kind;
  if (depth > kDeepestNesting) unsupported("graphs are nested more than {} deep", kDeepestNesting);
  if (tag == "as_none") return {};
  if (tag == "as_tensor") return {.kind = Kind::Tensor, .text = json["name"].text()};
  if (tag == "as_name") return {.kind = Kind::Scalar, .text = json.text()};
  if (tag == "as_int" || tag == "as_scalar_type") return {.kind = Kind::Integer, .integer = json.number()};
  if (tag == "as_float") return {.kind = Kind::Real, .real = json.number<double>()};
  if (tag == "as_bool") return {.kind = Kind::Flag, .integer = json.flag() ? 1 : 0};
  if (tag == "as_string") return {.kind = Kind::Text, .text = json.text()};
  if (tag == "as_graph") {
    return {.kind = Kind::Graph, .graph = std::make_shared<ExportedGraph>(parse_graph(json["graph"], depth + 1))};
  }
  if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" || tag == "as_optional_tensor") {
    const JsonView inner = json.choice();
    ExportedArgument argument = parse_tagged(inner.key(), inner, depth + 1);
    if (tag == "as_sym_float") argument.element = ElementType::F32;
    if (tag == "as_sym_bool") argument.element = ElementType::Bool;
    return argument;
  }
  if (!tag.ends_with('s')) return {.kind = Kind::Other};

  ExportedArgument list = {.kind = Kind::List};
  tag.remove_suffix(1);
  for (const JsonView& item : json.items()) list.items.push_back(parse_tagged(tag, item, depth + 1));
  return list;
}

ExportedArgument parse_argument(const JsonView& json, int depth) {
  const JsonView choice = json.choice();
  return parse_tagged(choice.key(), choice, depth);
}

// "torch.ops.aten.add.Tensor" gives "aten.add".
std::string operation_of(std::string_view target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  if (!target.starts_with(kPrefix)) return std::string(target);
  target.remove_prefix(kPrefix.size());
  return std::string(target.substr(0, target.find('.', target.find('.') + 1)));
}

// The stack is "key,path,class;key,path,class", innermost last.
std::string module_of(const std::string& stack) {
  const std::vector<std::string> parts = split_at(std::string_view(stack).substr(stack.rfind(';') + 1), ',');
  return parts.size() == 3 && !parts[1].starts_with("_empty_nn_module") ? parts[1] : "";
}

// The innermost frame that is outside PyTorch itself, if there is one.
std::string location_of(const std::string& trace) {
  constexpr std::string_view kOpening = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  std::string location;
  bool is_outside = false;
  for (std::string& line : split_at(trace, '\n')) {
    std::ranges::replace(line, '\\', '/');
    const size_t opening = line.find(kOpening);
    const size_t middle = line.find(kMiddle, opening);
    if (middle == std::string::npos || middle < opening + kOpening.size()) continue;
    const std::string path = line.substr(opening + kOpening.size(), middle - opening - kOpening.size());
    const bool in_torch = path.find("-packages/torch/") != std::string::npos || path.starts_with('<');
    if (in_torch && is_outside) continue;
    is_outside = !in_torch;
    const std::string rest = line.substr(middle + kMiddle.size());
    location = path.substr(path.rfind('/') + 1) + ":" + rest.substr(0, rest.find(','));
  }
  return location;
}

ExportedNode parse_node(const JsonView& json, int depth) {
  ExportedNode node = {.origin = {.operation = operation_of(json["target"].text())}};
  for (const JsonView& input : json["inputs"].items()) {
    node.arguments.emplace_back(input["name"].text(), parse_argument(input["arg"], depth));
  }
  for (const JsonView& output : json["outputs"].items()) {
    ExportedArgument result = parse_argument(output, depth);
    if (result.kind == ExportedArgument::Kind::List) {
      node.results.insert(node.results.end(), result.items.begin(), result.items.end());
    } else {
      node.results.push_back(std::move(result));
    }
  }

  if (const auto name = json.find("name")) node.origin.name = name->text();
  if (node.origin.name.empty() && !node.results.empty()) node.origin.name = node.results[0].text;
  const JsonView metadata = json["metadata"];
  if (const auto stack = metadata.find("nn_module_stack")) node.origin.module = module_of(stack->text());
  if (const auto trace = metadata.find("stack_trace")) node.origin.location = location_of(trace->text());
  return node;
}

ExportedGraph parse_graph(const JsonView& json, int depth) {
  ExportedGraph graph;
  for (const JsonView& input : json["inputs"].items()) graph.inputs.push_back(parse_argument(input, depth));
  for (const JsonView& output : json["outputs"].items()) graph.outputs.push_back(parse_argument(output, depth));
  for (const JsonView& node : json["nodes"].items()) graph.nodes.push_back(parse_node(node, depth));
  for (const JsonView& tensor : json["tensor_values"].members()) {
    graph.tensors.emplace(tensor.key(), parse_tensor(tensor));
  }
  return graph;
}

PortRole parse_role(const JsonView& json) {
  using Kind = PortRole::Kind;
  const JsonView role = json.choice();
  const std::string_view tag = role.key();
  if (tag == "user_input" || tag == "user_output" || tag == "loss_output") return {Kind::User};
  if (tag == "parameter" || tag == "parameter_mutation") return {Kind::Stored, role["parameter_name"].text()};
  if (tag == "buffer" || tag == "buffer_mutation") return {Kind::Stored, role["buffer_name"].text()};
  if (tag == "tensor_constant") return {Kind::Stored, role["tensor_constant_name"].text()};
  if (tag == "user_input_mutation") return {Kind::WrittenInput, role["user_input_name"].text()};
  if (tag == "constant_input" || tag == "custom_obj" || tag == "token") return {};
  unsupported("the graph has an input or output of the kind '{}'; only graphs for inference can be read", tag);
}

// The tree of outputs is JSON inside a JSON string, and its keys are JSON inside that.
std::vector<std::string> parse_output_keys(const JsonView& graph_module) {
  const std::vector<JsonView> calls = graph_module["module_call_graph"].items();
  const auto signature = calls.empty() ? std::nullopt : calls[0].find("signature");
  if (!signature) return {};
  rapidjson::Document tree_document;
  const std::vector<JsonView> tree = parse_json(tree_document, (*signature)["out_spec"].text()).items();
  const auto context = tree.size() == 2 ? tree[1].find("context") : std::nullopt;
  if (!context) return {};
  for (const JsonView& child : tree[1]["children_spec"].items()) {
    if (child.find("type")) return {};
  }

  rapidjson::Document keys_document;
  if (context->is_text() && !context->text().starts_with("[\"")) return {};
  const JsonView keys = context->is_text() ? parse_json(keys_document, context->text()) : *context;
  std::vector<std::string> names;
  if (!keys.is_list()) return {};
  for (const JsonView& key : keys.items()) {
    if (!key.is_text()) return {};
    names.push_back(key.text());
  }
  return names;
}

}  // namespace

bool RecordedTensor::is_complex() const { return type_code == 10; }

ElementType RecordedTensor::element() const {
  if (is_sparse) unsupported("sparse tensors are not supported");
  switch (type_code) {
    case 1: return ElementType::U8;
    case 2: return ElementType::I8;
    case 3: return ElementType::I16;
    case 4: return ElementType::I32;
    case 5: return ElementType::I64;
    case 6: return ElementType::F16;
    case 7:
    case 10: return ElementType::F32;
    case 8: return ElementType::F64;
    case 12: return ElementType::Bool;
    case 13: return ElementType::BF16;
    case 28: return ElementType::U16;
    case 34: return ElementType::U32;
    case 35: return ElementType::U64;
    case 9:
    case 11: unsupported("of the complex types, only complex64 is supported");
    default: break;
  }
  if (type_code >= 29 && type_code <= 33) unsupported("float8 tensors are not supported");
  unsupported("the tensor type with code {} is not known", type_code);
}

const RecordedTensor& ExportedGraph::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) malformed("the tensor '{}' has no recorded type", name);
  return found->second;
}

ExportedProgram parse_program(std::string_view json) {
  rapidjson::Document document;
  const JsonView root = parse_json(document, json);
  if (const int64_t version = root["schema_version"]["major"].number(); version != kSchemaVersion) {
    unsupported("the graph has schema version {}, and Sprat reads version {}", version, kSchemaVersion);
  }

  const JsonView module = root["graph_module"];
  ExportedProgram program = {.graph = parse_graph(module["graph"], 0), .output_keys = parse_output_keys(module)};
  const JsonView signature = module["signature"];
  for (const JsonView& role : signature["input_specs"].items()) program.input_roles.push_back(parse_role(role));
  for (const JsonView& role : signature["output_specs"].items()) program.output_roles.push_back(parse_role(role));
  if (program.input_roles.size() != program.graph.inputs.size() ||
      program.output_roles.size() != program.graph.outputs.size()) {
    malformed("the signature does not list the graph's inputs and outputs");
  }
  for (const JsonView& entry : root["range_constraints"].members()) {
    SizeRange& range = program.size_ranges[std::string(entry.key())];
    if (const auto low = entry.find("min_val")) range.low = low->number();
    if (const auto high = entry.find("max_val")) range.high = high->number();
  }
  if (const auto guards = root.find("guards_code")) {
    for (const JsonView& guard : guards->items()) program.guards.push_back(guard.text());
  }
  if (const auto version = root.find("torch_version")) program.torch_version = version->text();
  return program;
}

std::map<std::string, StoredTensor> parse_stored_tensors(std::string_view json) {
  rapidjson::Document document;
  std::map<std::string, StoredTensor> tensors;
  for (const JsonView& entry : parse_json(document, json)["config"].members()) {
    StoredTensor& tensor = tensors[std::string(entry.key())];
    tensor.file = entry["path_name"].text();
    if (!entry["use_pickle"].flag()) tensor.layout = parse_tensor(entry["tensor_meta"]);
  }
  return tensors;
}

}  // namespace sprat::pt2
