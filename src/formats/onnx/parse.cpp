#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "formats/onnx/field_numbers.h"
#include "formats/onnx/proto.h"
#include "support/error.h"

namespace sprat::onnx {
namespace {

using protozero::pbf_wire_type;

// Steps through the fields of one message, and checks that each is encoded as its type demands.
class FieldCursor {
 public:
  FieldCursor(Bytes bytes, int depth) : bytes_(std::move(bytes)), depth_(depth) {
    if (!bytes_.empty()) reader_ = {bytes_.text().data(), bytes_.size()};
    if (depth > kDeepest) unsupported("its subgraphs are nested too deeply");
  }

  bool next() { return reader_.next(); }
  uint32_t tag() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  int64_t integer() {
    expect(pbf_wire_type::varint);
    return reader_.get_int64();
  }
  Bytes bytes() {
    expect(pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return bytes_.slice(view.data() - bytes_.text().data(), view.size());
  }
  std::string text() { return std::string(bytes().text()); }
  FieldCursor message() { return {bytes(), depth_ + 1}; }

  // Repeated numbers may be packed or not.
  void append_integers(Ints& list) {
    if (reader_.wire_type() == pbf_wire_type::varint) return list.push_back(integer());
    expect(pbf_wire_type::length_delimited);
    for (const int64_t number : reader_.get_packed_int64()) list.push_back(number);
  }
  std::string float_bytes() {
    if (reader_.wire_type() == pbf_wire_type::fixed32) return bytes_of(reader_.get_fixed32());
    return reader_.wire_type() == pbf_wire_type::fixed64 ? bytes_of(reader_.get_fixed64()) : text();
  }

 private:
  static constexpr int kDeepest = 100;

  template <class T>
  static std::string bytes_of(T number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
  }
  void expect(pbf_wire_type type) const {
    if (reader_.wire_type() != type) malformed("it is damaged: a field has the wrong encoding");
  }

  Bytes bytes_;
  protozero::pbf_reader reader_;
  int depth_;
};

GraphProto parse_graph(FieldCursor in);

std::string parse_domain(FieldCursor& in) {
  std::string domain = in.text();
  return domain == "ai.onnx" ? std::string() : domain;
}

std::pair<std::string, std::string> parse_string_pair(FieldCursor in) {
  std::pair<std::string, std::string> pair;
  while (in.next()) {
    switch (in.tag()) {
      case field::StringPair::kKey: pair.first = in.text(); break;
      case field::StringPair::kValue: pair.second = in.text(); break;
      default: in.skip();
    }
  }
  return pair;
}

TensorProto parse_tensor(FieldCursor in) {
  TensorProto tensor;
  while (in.next()) {
    switch (in.tag()) {
      case field::Tensor::kDims: in.append_integers(tensor.dims); break;
      case field::Tensor::kDataType: tensor.data_type = in.integer(); break;
      case field::Tensor::kName: tensor.name = in.text(); break;
      case field::Tensor::kRaw: tensor.raw = in.bytes(); break;
      case field::Tensor::kFloats:
      case field::Tensor::kDoubles: tensor.floats += in.float_bytes(); break;
      case field::Tensor::kInt32s:
      case field::Tensor::kInt64s:
      case field::Tensor::kUint64s: in.append_integers(tensor.integers); break;
      case field::Tensor::kExternal: tensor.external.push_back(parse_string_pair(in.message())); break;
      default: in.skip();
    }
  }
  return tensor;
}

TensorProto parse_sparse_tensor(FieldCursor in) {
  TensorProto tensor;
  tensor.sparse.resize(2);
  while (in.next()) {
    switch (in.tag()) {
      case field::SparseTensor::kValues: tensor.sparse[0] = parse_tensor(in.message()); break;
      case field::SparseTensor::kIndices: tensor.sparse[1] = parse_tensor(in.message()); break;
      case field::SparseTensor::kDims: in.append_integers(tensor.dims); break;
      default: in.skip();
    }
  }
  tensor.name = tensor.sparse[0].name;
  tensor.data_type = tensor.sparse[0].data_type;
  return tensor;
}

void append_floats(const std::string& bytes, std::vector<float>& list) {
  for (size_t i = 0; i + sizeof(float) <= bytes.size(); i += sizeof(float)) {
    std::memcpy(&list.emplace_back(), bytes.data() + i, sizeof(float));
  }
}

AttributeProto parse_attribute(FieldCursor in) {
  AttributeProto attribute;
  while (in.next()) {
    switch (in.tag()) {
      case field::Attribute::kName: attribute.name = in.text(); break;
      case field::Attribute::kKind: attribute.kind = static_cast<AttributeProto::Kind>(in.integer()); break;
      case field::Attribute::kReference: attribute.reference = in.text(); break;
      case field::Attribute::kFloat:
      case field::Attribute::kFloats: append_floats(in.float_bytes(), attribute.floats); break;
      case field::Attribute::kInt:
      case field::Attribute::kInts: in.append_integers(attribute.ints); break;
      case field::Attribute::kString:
      case field::Attribute::kStrings: attribute.strings.push_back(in.text()); break;
      case field::Attribute::kTensor:
        attribute.tensor = std::make_shared<TensorProto>(parse_tensor(in.message()));
        break;
      case field::Attribute::kSparseTensor:
        attribute.tensor = std::make_shared<TensorProto>(parse_sparse_tensor(in.message()));
        break;
      case field::Attribute::kGraph: attribute.graph = std::make_shared<GraphProto>(parse_graph(in.message())); break;
      default: in.skip();
    }
  }
  return attribute;
}

NodeProto parse_node(FieldCursor in) {
  NodeProto node;
  while (in.next()) {
    switch (in.tag()) {
      case field::Node::kInput: node.inputs.push_back(in.text()); break;
      case field::Node::kOutput: node.outputs.push_back(in.text()); break;
      case field::Node::kName: node.name = in.text(); break;
      case field::Node::kOpType: node.op_type = in.text(); break;
      case field::Node::kAttribute: node.attributes.push_back(parse_attribute(in.message())); break;
      case field::Node::kDomain: node.domain = parse_domain(in); break;
      case field::Node::kOverload: node.overload = in.text(); break;
      default: in.skip();
    }
  }
  return node;
}

DimensionProto parse_dimension(FieldCursor in) {
  DimensionProto dimension;
  while (in.next()) {
    switch (in.tag()) {
      case field::Dimension::kValue: dimension.value = in.integer(); break;
      case field::Dimension::kParameter: dimension.parameter = in.text(); break;
      default: in.skip();
    }
  }
  return dimension;
}

// The messages in one field.
std::vector<FieldCursor> messages_at(FieldCursor in, uint32_t tag) {
  std::vector<FieldCursor> messages;
  while (in.next()) {
    if (in.tag() == tag) {
      messages.push_back(in.message());
    } else {
      in.skip();
    }
  }
  return messages;
}

void parse_tensor_type(FieldCursor in, ValueInfoProto& info) {
  while (in.next()) {
    switch (in.tag()) {
      case field::TensorType::kElement: info.element_type = in.integer(); break;
      case field::TensorType::kShape:
        info.shape.emplace();
        for (const FieldCursor& dimension : messages_at(in.message(), field::Shape::kDimension)) {
          info.shape->push_back(parse_dimension(dimension));
        }
        break;
      default: in.skip();
    }
  }
}

ValueInfoProto parse_value_info(FieldCursor in) {
  ValueInfoProto info;
  while (in.next()) {
    switch (in.tag()) {
      case field::ValueInfo::kName: info.name = in.text(); break;
      case field::ValueInfo::kType:
        for (const FieldCursor& type : messages_at(in.message(), field::Type::kTensor)) parse_tensor_type(type, info);
        break;
      default: in.skip();
    }
  }
  return info;
}

GraphProto parse_graph(FieldCursor in) {
  GraphProto graph;
  while (in.next()) {
    switch (in.tag()) {
      case field::Graph::kNode: graph.nodes.push_back(parse_node(in.message())); break;
      case field::Graph::kName: graph.name = in.text(); break;
      case field::Graph::kInitializer: graph.initializers.push_back(parse_tensor(in.message())); break;
      case field::Graph::kSparseInitializer: graph.initializers.push_back(parse_sparse_tensor(in.message())); break;
      case field::Graph::kInput: graph.inputs.push_back(parse_value_info(in.message())); break;
      case field::Graph::kOutput: graph.outputs.push_back(parse_value_info(in.message())); break;
      default: in.skip();
    }
  }
  return graph;
}

OpsetProto parse_opset(FieldCursor in) {
  OpsetProto opset;
  while (in.next()) {
    switch (in.tag()) {
      case field::Opset::kDomain: opset.domain = parse_domain(in); break;
      case field::Opset::kVersion: opset.version = in.integer(); break;
      default: in.skip();
    }
  }
  return opset;
}

FunctionProto parse_function(FieldCursor in) {
  FunctionProto function;
  while (in.next()) {
    switch (in.tag()) {
      case field::Function::kName: function.body.name = in.text(); break;
      case field::Function::kInput: function.body.inputs.push_back({in.text()}); break;
      case field::Function::kOutput: function.body.outputs.push_back({in.text()}); break;
      case field::Function::kNode: function.body.nodes.push_back(parse_node(in.message())); break;
      case field::Function::kOpset: function.opsets.push_back(parse_opset(in.message())); break;
      case field::Function::kDomain: function.domain = parse_domain(in); break;
      case field::Function::kDefault: function.defaults.push_back(parse_attribute(in.message())); break;
      case field::Function::kOverload: function.overload = in.text(); break;
      default: in.skip();
    }
  }
  return function;
}

}  // namespace

ModelProto parse_model(const Bytes& file) try {
  ModelProto model;
  for (FieldCursor in(file, 0); in.next();) {
    switch (in.tag()) {
      case field::Model::kIrVersion: model.ir_version = in.integer(); break;
      case field::Model::kDescription: model.description = in.text(); break;
      case field::Model::kGraph: model.graph = parse_graph(in.message()); break;
      case field::Model::kOpset: model.opsets.push_back(parse_opset(in.message())); break;
      case field::Model::kMetadata: model.metadata.push_back(parse_string_pair(in.message())); break;
      case field::Model::kFunction: model.functions.push_back(parse_function(in.message())); break;
      default: in.skip();
    }
  }
  return model;
} catch (const protozero::end_of_buffer_exception&) {
  throw Error(ErrorKind::Malformed, "it is cut short or damaged: a field runs past its end",
              "check that the download or copy finished");
} catch (const protozero::exception&) {
  malformed("it is damaged: it is not a valid protocol buffer");
}

}  // namespace sprat::onnx
