#pragma once

#include <variant>

#include "formats/onnx/read/call.h"

namespace sprat::onnx {

// Adds what one ONNX operator computes, and gives its outputs.
class Reader {
 public:
  template <class Result>
  constexpr Reader(Result (*read)(Call&)) : read_(read) {}  // NOLINT(google-explicit-constructor)
  Items operator()(Call& call) const;

 private:
  std::variant<Value* (*)(Call&), Values (*)(Call&), Items (*)(Call&)> read_;
};

// Operators outside the standard set are named with their domain: "com.microsoft.QGemm".
using Readers = std::vector<std::pair<std::string_view, Reader>>;

Readers attention_readers();
Readers control_readers();
Readers detection_readers();
Readers elementwise_readers();
Readers indexing_readers();
Readers layer_readers();
Readers movement_readers();
Readers quantized_readers();
Readers recurrent_readers();
Readers reduction_readers();
Readers shape_readers();
Readers signal_readers();
Readers spatial_readers();

// Null if Sprat does not know the operator.
const Reader* find_reader(std::string_view name);

// Float operators whose quantized twins have the same attributes but other inputs.
Value* convolve(Call& c, Value* x, Value* weights, Value* bias);
Value* pool_average(Call& c, Value* x);
Value* general_product(Call& c, Value* x, Value* weights, Value* addend);
Value* softmax_of_opset(Call& c, Value* x, int64_t opset, bool logarithm = false);

}  // namespace sprat::onnx
