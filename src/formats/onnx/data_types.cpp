#include "formats/onnx/data_types.h"

#include "support/error.h"

namespace sprat::onnx {
namespace {

struct DataTypeCode {
  int64_t code;
  DataType type;
};

constexpr DataTypeCode kDataTypeCodes[] = {
    {1, {ElementType::F32}},    {2, {ElementType::U8}},     {3, {ElementType::I8}},     {4, {ElementType::U16}},
    {5, {ElementType::I16}},    {6, {ElementType::I32}},    {7, {ElementType::I64}},    {9, {ElementType::Bool}},
    {10, {ElementType::F16}},   {11, {ElementType::F64}},   {12, {ElementType::U32}},   {13, {ElementType::U64}},
    {16, {ElementType::BF16}},  {21, {ElementType::U8, 4}}, {22, {ElementType::I8, 4}}, {25, {ElementType::U8, 2}},
    {26, {ElementType::I8, 2}},
};

}  // namespace

DataType decode_data_type(int64_t code) {
  for (const DataTypeCode& known : kDataTypeCodes) {
    if (known.code == code) return known.type;
  }
  if (code < 1) malformed("a tensor has no element type");
  if (code == 8) unsupported("it uses strings");
  if (code == 14 || code == 15) unsupported("it uses complex numbers");
  unsupported("it uses ONNX element type {}; floats of 8 bits or fewer are not supported", code);
}

ElementType decode_element_type(int64_t code) {
  const DataType type = decode_data_type(code);
  if (type.bits != 0) unsupported("{}-bit integers are supported only as quantized values", type.bits);
  return type.element;
}

int64_t encode_data_type(DataType type) {
  for (const DataTypeCode& known : kDataTypeCodes) {
    if (known.type.element == type.element && known.type.bits == type.bits) return known.code;
  }
  internal_error("ONNX has no {}-bit {}", type.bits, to_string(type.element));
}

}  // namespace sprat::onnx
