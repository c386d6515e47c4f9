#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "support/bytes.h"

// The parts of ONNX's messages that Sprat uses, as plain structs, to and from the wire format.

namespace sprat::onnx {

struct GraphProto;
using StringPairs = std::vector<std::pair<std::string, std::string>>;

struct TensorProto {
  std::string name;
  Ints dims;
  int64_t data_type = 0;
  // The data is in one of these four.
  Bytes raw;
  std::string floats;  // float_data or double_data, as bytes
  Ints integers;       // int32_data, int64_data or uint64_data
  StringPairs external;
  // For a sparse tensor, which has no data of its own: its values, then their indices.
  std::vector<TensorProto> sparse;
};

struct AttributeProto {
  enum class Kind : uint8_t { Undefined, Float, Int, String, Tensor, Graph, Floats, Ints, Strings };

  std::string name;
  Kind kind = Kind::Undefined;
  // In a function, the caller's attribute that this one stands for.
  std::string reference;
  // A single value is a list of one, or of none if the file leaves out a zero.
  std::vector<float> floats;
  Ints ints;
  std::vector<std::string> strings;
  std::shared_ptr<TensorProto> tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string op_type;
  std::string domain;  // empty for the standard operators
  std::string overload;
  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<AttributeProto> attributes;
};

struct DimensionProto {
  int64_t value = -1;
  std::string parameter;
};

struct ValueInfoProto {
  std::string name;
  int64_t element_type = 0;  // 0 for all but tensors
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto {
  std::string name;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct OpsetProto {
  std::string domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string domain;
  std::string overload;
  GraphProto body;  // its name is the function's
  std::vector<AttributeProto> defaults;
  std::vector<OpsetProto> opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::string producer;
  std::string description;
  std::vector<OpsetProto> opsets;
  std::optional<GraphProto> graph;
  std::vector<FunctionProto> functions;
  StringPairs metadata;
};

// Raw tensor data stays a view of `file`. Throws Malformed.
ModelProto parse_model(const Bytes& file);
// The file, in pieces that share the raw tensor data.
std::vector<Bytes> serialize_model(const ModelProto& model);

}  // namespace sprat::onnx
