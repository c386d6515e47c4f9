#include <protozero/pbf_writer.hpp>
#include <utility>

#include "formats/onnx/field_numbers.h"
#include "formats/onnx/proto.h"

namespace sprat::onnx {
namespace {

// One message, in pieces, so that weights are not copied.
class Message {
 public:
  Message& integer(uint32_t tag, int64_t value) {
    protozero::pbf_writer(tail_).add_int64(tag, value);
    return *this;
  }
  Message& real(uint32_t tag, float value) {
    protozero::pbf_writer(tail_).add_float(tag, value);
    return *this;
  }
  Message& text(uint32_t tag, const std::string& value) {
    protozero::pbf_writer(tail_).add_string(tag, value);
    return *this;
  }
  Message& bytes(uint32_t tag, const std::vector<Bytes>& content) {
    size_t size = 0;
    for (const Bytes& piece : content) size += piece.size();
    protozero::add_varint_to_buffer(&tail_,
                                    tag << 3U | static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited));
    protozero::add_varint_to_buffer(&tail_, size);
    for (const Bytes& piece : content) append(piece);
    return *this;
  }
  Message& message(uint32_t tag, const Message& inner) { return bytes(tag, inner.pieces()); }

  std::vector<Bytes> pieces() const {
    std::vector<Bytes> all = pieces_;
    if (!tail_.empty()) all.emplace_back(tail_);
    return all;
  }

 private:
  void append(const Bytes& piece) {
    constexpr size_t kWorthSharing = 4096;
    if (piece.size() < kWorthSharing) {
      tail_ += piece.text();
      return;
    }
    pieces_.emplace_back(std::exchange(tail_, {}));
    pieces_.push_back(piece);
  }

  std::vector<Bytes> pieces_;
  std::string tail_;
};

Message encode(const GraphProto& graph);

Message encode(const StringPairs::value_type& pair) {
  return Message().text(field::StringPair::kKey, pair.first).text(field::StringPair::kValue, pair.second);
}

Message encode(const TensorProto& tensor) {
  Message out;
  for (const int64_t size : tensor.dims) out.integer(field::Tensor::kDims, size);
  out.integer(field::Tensor::kDataType, tensor.data_type).text(field::Tensor::kName, tensor.name);
  if (tensor.external.empty()) return out.bytes(field::Tensor::kRaw, {tensor.raw});
  for (const auto& pair : tensor.external) out.message(field::Tensor::kExternal, encode(pair));
  return out.integer(field::Tensor::kDataLocation, 1);
}

Message encode(const AttributeProto& attribute) {
  using Kind = AttributeProto::Kind;
  Message out;
  out.text(field::Attribute::kName, attribute.name);
  for (const float value : attribute.floats) out.real(field::Attribute::kFloat, value);
  for (const int64_t value : attribute.ints) {
    out.integer(attribute.kind == Kind::Int ? field::Attribute::kInt : field::Attribute::kInts, value);
  }
  for (const std::string& value : attribute.strings) out.text(field::Attribute::kString, value);
  if (attribute.graph != nullptr) out.message(field::Attribute::kGraph, encode(*attribute.graph));
  return out.integer(field::Attribute::kKind, static_cast<int64_t>(attribute.kind));
}

Message encode(const NodeProto& node) {
  Message out;
  for (const std::string& name : node.inputs) out.text(field::Node::kInput, name);
  for (const std::string& name : node.outputs) out.text(field::Node::kOutput, name);
  out.text(field::Node::kName, node.name).text(field::Node::kOpType, node.op_type);
  for (const AttributeProto& attribute : node.attributes) out.message(field::Node::kAttribute, encode(attribute));
  return out;
}

Message encode(const ValueInfoProto& info) {
  Message shape;
  for (const DimensionProto& size : info.shape.value_or(std::vector<DimensionProto>{})) {
    Message dimension;
    if (size.value >= 0) dimension.integer(field::Dimension::kValue, size.value);
    if (!size.parameter.empty()) dimension.text(field::Dimension::kParameter, size.parameter);
    shape.message(field::Shape::kDimension, dimension);
  }
  Message tensor;
  tensor.integer(field::TensorType::kElement, info.element_type).message(field::TensorType::kShape, shape);
  return Message()
      .text(field::ValueInfo::kName, info.name)
      .message(field::ValueInfo::kType, Message().message(field::Type::kTensor, tensor));
}

Message encode(const GraphProto& graph) {
  Message out;
  for (const NodeProto& node : graph.nodes) out.message(field::Graph::kNode, encode(node));
  out.text(field::Graph::kName, graph.name);
  for (const TensorProto& tensor : graph.initializers) out.message(field::Graph::kInitializer, encode(tensor));
  for (const ValueInfoProto& input : graph.inputs) out.message(field::Graph::kInput, encode(input));
  for (const ValueInfoProto& output : graph.outputs) out.message(field::Graph::kOutput, encode(output));
  return out;
}

}  // namespace

std::vector<Bytes> serialize_model(const ModelProto& model) {
  Message out;
  out.integer(field::Model::kIrVersion, model.ir_version).text(field::Model::kProducer, model.producer);
  if (!model.description.empty()) out.text(field::Model::kDescription, model.description);
  if (model.graph) out.message(field::Model::kGraph, encode(*model.graph));
  for (const OpsetProto& opset : model.opsets) {
    out.message(field::Model::kOpset,
                Message().text(field::Opset::kDomain, opset.domain).integer(field::Opset::kVersion, opset.version));
  }
  for (const auto& pair : model.metadata) out.message(field::Model::kMetadata, encode(pair));
  return out.pieces();
}

}  // namespace sprat::onnx
