#pragma once

#include <cstdint>

// Where each field is in ONNX's messages.

namespace sprat::onnx::field {

// clang-format off
struct Model { enum : uint8_t {
  kIrVersion = 1, kProducer = 2, kDescription = 6, kGraph = 7, kOpset = 8, kMetadata = 14, kFunction = 25,
}; };
struct Opset { enum : uint8_t { kDomain = 1, kVersion = 2 }; };
struct StringPair { enum : uint8_t { kKey = 1, kValue = 2 }; };
struct Function { enum : uint8_t {
  kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpset = 9, kDomain = 10, kDefault = 11, kOverload = 13,
}; };
struct Graph { enum : uint8_t {
  kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kSparseInitializer = 15,
}; };
struct Node { enum : uint8_t {
  kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7, kOverload = 8,
}; };
struct Attribute { enum : uint8_t {
  kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8, kStrings = 9,
  kKind = 20, kReference = 21, kSparseTensor = 22,
}; };
struct Tensor { enum : uint8_t {
  kDims = 1, kDataType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9, kDoubles = 10, kUint64s = 11,
  kExternal = 13, kDataLocation = 14,
}; };
struct SparseTensor { enum : uint8_t { kValues = 1, kIndices = 2, kDims = 3 }; };
struct ValueInfo { enum : uint8_t { kName = 1, kType = 2 }; };
struct Type { enum : uint8_t { kTensor = 1 }; };
struct TensorType { enum : uint8_t { kElement = 1, kShape = 2 }; };
struct Shape { enum : uint8_t { kDimension = 1 }; };
struct Dimension { enum : uint8_t { kValue = 1, kParameter = 2 }; };
// clang-format on

}  // namespace sprat::onnx::field
