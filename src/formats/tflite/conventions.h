#pragma once

#include "formats/tflite/file/file.h"
#include "ops/elementwise.h"
#include "ops/reduction.h"
#include "targets/limits.h"

// What the reader and the writer agree on.

namespace sprat::tflite {

// Entries of Model::metadata that stand for something other than a metadata entry of the file.
inline constexpr std::string_view kAttachmentsEntry = "sprat/attachments";  // the zip archive at its end
inline constexpr std::string_view kSparseEntry = "sprat/sparse";            // it had sparse weights
inline constexpr std::string_view kExampleSizeEntry = "sprat/size/";        // + a symbol: its size in `shape`, as text

inline constexpr std::pair<Builtin, UnaryKind> kUnaryBuiltins[] = {
    {Builtin::ABS, UnaryKind::Abs},
    {Builtin::NEG, UnaryKind::Neg},
    {Builtin::SIGN, UnaryKind::Sign},
    {Builtin::FLOOR, UnaryKind::Floor},
    {Builtin::CEIL, UnaryKind::Ceil},
    {Builtin::ROUND, UnaryKind::Round},
    {Builtin::SQUARE, UnaryKind::Square},
    {Builtin::SQRT, UnaryKind::Sqrt},
    {Builtin::RSQRT, UnaryKind::Rsqrt},
    {Builtin::EXP, UnaryKind::Exp},
    {Builtin::LOG, UnaryKind::Log},
    {Builtin::SIN, UnaryKind::Sin},
    {Builtin::COS, UnaryKind::Cos},
    {Builtin::TANH, UnaryKind::Tanh},
    {Builtin::LOGISTIC, UnaryKind::Sigmoid},
    {Builtin::GELU, UnaryKind::Gelu},
    {Builtin::GELU, UnaryKind::GeluTanh},
    {Builtin::HARD_SWISH, UnaryKind::HardSwish},
    {Builtin::LEAKY_RELU, UnaryKind::LeakyRelu},
    {Builtin::ELU, UnaryKind::Elu},
    {Builtin::LOGICAL_NOT, UnaryKind::Not},
};

inline constexpr std::pair<Builtin, BinaryKind> kBinaryBuiltins[] = {
    {Builtin::ADD, BinaryKind::Add},
    {Builtin::SUB, BinaryKind::Sub},
    {Builtin::MUL, BinaryKind::Mul},
    {Builtin::DIV, BinaryKind::Div},
    {Builtin::FLOOR_DIV, BinaryKind::FloorDiv},
    {Builtin::FLOOR_MOD, BinaryKind::FloorMod},
    {Builtin::POW, BinaryKind::Pow},
    {Builtin::ATAN2, BinaryKind::Atan2},
    {Builtin::MAXIMUM, BinaryKind::Maximum},
    {Builtin::MINIMUM, BinaryKind::Minimum},
    {Builtin::SQUARED_DIFFERENCE, BinaryKind::SquaredDifference},
    {Builtin::PRELU, BinaryKind::Prelu},
    {Builtin::LOGICAL_AND, BinaryKind::And},
    {Builtin::LOGICAL_OR, BinaryKind::Or},
    {Builtin::BITWISE_XOR, BinaryKind::Xor},
    {Builtin::RIGHT_SHIFT, BinaryKind::ShiftRight},
    {Builtin::EQUAL, BinaryKind::Equal},
    {Builtin::NOT_EQUAL, BinaryKind::NotEqual},
    {Builtin::LESS, BinaryKind::Less},
    {Builtin::LESS_EQUAL, BinaryKind::LessEqual},
    {Builtin::GREATER, BinaryKind::Greater},
    {Builtin::GREATER_EQUAL, BinaryKind::GreaterEqual},
};

inline constexpr std::pair<Builtin, ReduceKind> kReduceBuiltins[] = {
    {Builtin::SUM, ReduceKind::Sum},
    {Builtin::MEAN, ReduceKind::Mean},
    {Builtin::REDUCE_PROD, ReduceKind::Product},
    {Builtin::REDUCE_MAX, ReduceKind::Max},
    {Builtin::REDUCE_MIN, ReduceKind::Min},
    {Builtin::REDUCE_ANY, ReduceKind::Any},
    {Builtin::REDUCE_ALL, ReduceKind::All},
};

struct ClampBuiltin {
  Builtin code;
  Activation range;
  FusedActivation fused = FusedActivation::None;  // None where it cannot be fused
};

inline constexpr ClampBuiltin kClampBuiltins[] = {
    {Builtin::RELU, {0, kInfinity}, FusedActivation::Relu},
    {Builtin::RELU6, {0, 6}, FusedActivation::Relu6},
    {Builtin::RELU_N1_TO_1, {-1, 1}, FusedActivation::ReluN1To1},
    {Builtin::RELU_0_TO_1, {0, 1}},
};

template <class Kind, size_t kCount>
std::optional<Kind> kind_of(const std::pair<Builtin, Kind> (&table)[kCount], Builtin code) {
  for (const auto& entry : table) {
    if (entry.first == code) return entry.second;
  }
  return std::nullopt;
}

template <class Kind, size_t kCount>
std::optional<Builtin> builtin_of(const std::pair<Builtin, Kind> (&table)[kCount], Kind kind) {
  for (const auto& entry : table) {
    if (entry.second == kind) return entry.first;
  }
  return std::nullopt;
}

// The input whose type decides which kernel runs.
inline size_t data_slot(Builtin code) {
  if (code == Builtin::TRANSPOSE_CONV) return 2;
  return code == Builtin::SPLIT || code == Builtin::SELECT_V2 || code == Builtin::SCATTER_ND ? 1 : 0;
}

// The places of a fused LSTM's inputs. Gates are in the order of Lstm::Gate.
enum LstmSlot : uint8_t {
  kLstmInputWeights = 1,
  kLstmRecurrentWeights = 5,
  kLstmPeepholes = 9,  // for the input, forget and output gates
  kLstmBiases = 12,
  kLstmProjection = 16,  // weights, then bias
  kLstmHidden = 18,
  kLstmCell = 19,
  kLstmNorms = 20,
  kLstmSlots = 24,
};

}  // namespace sprat::tflite
