#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/fixed_point.h"
#include "ops/linear.h"
#include "ops/lowering.h"
#include "ops/movement.h"
#include "ops/signal.h"
#include "ops/sound_tables.h"
#include "runtime/generic/fixed_sound.h"
#include "support/checked_math.h"

namespace sprat {
namespace {

// The sums of the integer kernel have room for no more.
constexpr int64_t kLongestTransform = 4096;
constexpr int kFullScaleBits = 30, kWeightBits = 20, kLogBits = 16, kTableBits = 24;

void check_feature_settings(const SoundFeatures& op, int64_t frame_length) {
  if (op.window_length < 2 || op.window_length > frame_length)
    malformed("a window of {} does not suit frames of {}", op.window_length, frame_length);
  if (op.fft_size < frame_length || op.fft_size % 2 != 0 || op.fft_size > kLongestTransform)
    malformed("the FFT's size must be even, and from {} to {}", frame_length, kLongestTransform);
  if (op.bands < 0 || op.bands > op.bins()) malformed("{} mel bands do not suit {} bins", op.bands, op.bins());
  const double nyquist = checked_int32(op.sample_rate) / 2.0;
  if (op.bands > 0 && !(op.low_hertz >= 0 && op.low_hertz + 1 <= op.high_hertz && op.high_hertz <= nyquist))
    malformed("the mel bands must rise, between 0 and {} Hz", nyquist);
  const bool takes_log = op.log != Logarithm::None;
  const float least = op.log_offset + op.log_floor;
  if (takes_log && !(op.log_offset >= 0 && op.log_floor >= 0 && std::isnormal(least)))
    malformed("the logarithm needs a positive offset or floor");
  if (op.coefficients < 0 || op.coefficients > (takes_log ? op.levels() : 0))
    malformed("{} coefficients need as many logarithms", op.coefficients);
}

Type infer_features(const SoundFeatures& op, const Operands& in) {
  const Type& x = in[0];
  const bool is_fixed = op.arithmetic == Arithmetic::Fixed;
  if (x.rank() == 0 || x.is_quantized() ||
      (x.element != ElementType::I32 && (is_fixed || x.element != ElementType::F32)))
    malformed("it cannot take frames of {}", x.to_string());
  check_feature_settings(op, x.size(x.rank() - 1));
  Type result = {ElementType::F32, x.shape};
  result.shape.back() = op.features();
  return is_fixed ? result.with_quantization(ElementType::I8, 1, 0) : result;
}

// The mel matrix without its zeros.
struct SparseBank {
  Ints spans;
  std::vector<double> weights;
  int64_t used_bins = 0;
};

SparseBank sparse_bank(const SoundFeatures& op) {
  const std::vector<double> matrix = mel_matrix(op);
  SparseBank bank = {.used_bins = op.bands > 0 ? 0 : op.bins()};
  for (int64_t band = 0; band < op.bands; ++band) {
    const auto row = matrix.begin() + band * op.bins(), end = row + op.bins();
    const auto first = std::find_if(row, end, [](double weight) { return weight > 0; });
    const auto last = std::find(first, end, 0.0);
    bank.spans.insert(bank.spans.end(), {first != last ? first - row : 0, last - first});
    bank.weights.insert(bank.weights.end(), first, last);
    if (first != last) bank.used_bins = last - row;
  }
  return bank;
}

Record feature_sizes(const SoundFeatures& op, int64_t length, const SparseBank& bank) {
  return Record::of("sprat_feature_sizes",
                    sprat_feature_sizes{checked_int32(length), checked_int32(op.fft_size), op.power ? 1 : 0,
                                        checked_int32(bank.used_bins), checked_int32(op.levels()),
                                        op.log != Logarithm::None ? 1 : 0, checked_int32(op.coefficients)});
}

// An empty table is a null pointer.
Slot real_table(Program& program, const std::vector<double>& reals) {
  return reals.empty() ? Slot{} : program.constant(float_table(reals));
}

Slot fixed_table(Program& program, const std::vector<double>& reals, int bits) {
  Ints words;
  for (const double real : reals) {
    words.push_back(std::clamp<int64_t>(std::llround(std::ldexp(real, bits)), -INT32_MAX, INT32_MAX));
  }
  return words.empty() ? Slot{} : program.table(words);
}

Slot span_table(Program& program, const SparseBank& bank) {
  return bank.spans.empty() ? Slot{} : program.table(bank.spans);
}

std::vector<double> scaled_window(const SoundFeatures& op, const Type& frames) {
  std::vector<double> window = window_table(op, frames.size(frames.rank() - 1));
  for (double& value : window) value = std::ldexp(value, frames.element == ElementType::I32 ? -kFullScaleBits : 0);
  return window;
}

void lower_float_features(const SoundFeatures& op, Program& program, int64_t length) {
  const Slot x = program.input(0);
  const SparseBank bank = sparse_bank(op);
  const Slot reals = x.type.element == ElementType::F32 ? x : program.apply(Cast{ElementType::F32}, {x});
  program.call(SPRAT_KERNEL(sprat_sound_features_f32),
               {feature_sizes(op, length, bank), reals, program.output(), x.type.element_count() / length,
                real_table(program, scaled_window(op, x.type)),
                real_table(program, roots_of_unity(op.fft_size, op.fft_size)), span_table(program, bank),
                real_table(program, bank.weights), real_table(program, {op.log_offset, op.log_floor, log_gain(op)}),
                real_table(program, dct_matrix(op)), program.scratch({ElementType::F32, {4 * op.fft_size + 2}})});
}

sprat_feature_scales feature_scales(const SoundFeatures& op, const SparseBank& bank, const Type& result) {
  const std::optional<int32_t> format = stored_format(result.element);
  if (!format || size_of(result.element) > 2) unsupported("features have 8 or 16 bits");
  int weight_exponent = kWeightBits, offset_exponent = 0;
  if (!bank.weights.empty()) std::frexp(std::ranges::max(bank.weights), &weight_exponent);
  const double offset = std::frexp(op.log_offset, &offset_exponent);
  const double least = std::max(op.log_offset, op.log_floor);
  const bool takes_log = op.log != Logarithm::None;
  const FixedScale scale = to_fixed_scale((takes_log ? log_gain(op) * std::numbers::ln2 : 1) / result.scale());
  return {kWeightBits - weight_exponent,
          static_cast<int32_t>(std::ldexp(offset, kFullScaleBits)),
          offset_exponent - kFullScaleBits,
          takes_log ? static_cast<int32_t>(std::lround(std::ldexp(std::log2(least), kLogBits))) : 0,
          scale.multiplier,
          scale.shift,
          result.zero_point(),
          checked_int32(result.lowest()),
          checked_int32(result.highest()),
          *format};
}

void lower_fixed_features(const SoundFeatures& op, Program& program, int64_t length) {
  constexpr int kLogSteps = 128;
  const Slot x = program.input(0), y = program.output();
  const SparseBank bank = sparse_bank(op);
  const sprat_feature_scales scales = feature_scales(op, bank, y.type);
  const int64_t turns = std::has_single_bit<uint64_t>(op.fft_size) ? op.bins() : op.fft_size;
  std::vector<double> logs;
  for (int i = 0; op.log != Logarithm::None && i <= kLogSteps; ++i) logs.push_back(std::log2(1 + 1.0 * i / kLogSteps));
  program.call(
      SPRAT_KERNEL(sprat_sound_features_fixed),
      {feature_sizes(op, length, bank), Record::of("sprat_feature_scales", scales), x, y,
       x.type.element_count() / length, fixed_table(program, window_table(op, length), kFullScaleBits),
       fixed_table(program, roots_of_unity(op.fft_size, turns), 31), span_table(program, bank),
       fixed_table(program, bank.weights, scales.weight_bits), fixed_table(program, logs, kTableBits),
       fixed_table(program, dct_matrix(op), kTableBits), program.scratch({ElementType::I32, {2 * op.fft_size + 2}})});
}

void lower_features(const SoundFeatures& op, Program& program) {
  const int64_t length = program.input(0).type.shape.back().number();
  (op.arithmetic == Arithmetic::Fixed ? lower_fixed_features : lower_float_features)(op, program, length);
}

Value* times_matrix(Builder& b, Value* x, const std::vector<double>& matrix) {
  const int64_t columns = x->shape().back().number();
  const Type type = {ElementType::F32, {std::ssize(matrix) / columns, columns}};
  return b.add(FullyConnected{}, {x, b.constant(float_table(matrix).reinterpreted(type))});
}

// In float, whatever the arithmetic.
Values decompose_features(const SoundFeatures& op, const Node& node, Builder& b) {
  Value* x = node.input(0);
  x = build::mul(b, build::cast(b, x, ElementType::F32), b.constant(float_table(scaled_window(op, x->type()))));
  Pad pad = {Ints(x->rank()), Ints(x->rank())};
  pad.after.back() = op.fft_size - x->shape().back().number();
  if (pad.after.back() > 0) x = b.add(pad, {x});
  x = build::reduce(b, ReduceKind::Sum, build::unary(b, UnaryKind::Square, b.add(Rfft{}, {x})), {-1}, false);
  if (!op.power) x = build::unary(b, UnaryKind::Sqrt, x);
  if (op.bands > 0) x = times_matrix(b, x, mel_matrix(op));
  if (op.log != Logarithm::None) {
    if (op.log_offset > 0) x = build::binary(b, BinaryKind::Add, x, op.log_offset);
    if (op.log_floor > 0) x = build::binary(b, BinaryKind::Maximum, x, op.log_floor);
    x = build::unary(b, UnaryKind::Log, x);
    if (log_gain(op) != 1) x = build::binary(b, BinaryKind::Mul, x, log_gain(op));
  }
  if (op.coefficients > 0) x = times_matrix(b, x, dct_matrix(op));
  return {op.arithmetic == Arithmetic::Fixed ? b.add_as(node.result()->type(), Quantize{}, {x}) : x};
}

int64_t count_feature_macs(const SoundFeatures& op, const Node& node) {
  const Shape& shape = node.input(0)->shape();
  const int64_t transform = op.fft_size * static_cast<int64_t>(std::bit_width<uint64_t>(op.fft_size));
  return nominal_count(std::span(shape).first(shape.size() - 1)) *
         (op.window_length + transform + std::ssize(sparse_bank(op).weights) + op.coefficients * op.levels());
}

}  // namespace

std::span<const std::string_view> enum_names(WindowShape /*shape*/) {
  static constexpr std::string_view kNames[] = {"hann", "hamming", "rectangular"};
  return kNames;
}

std::span<const std::string_view> enum_names(MelScale /*scale*/) {
  static constexpr std::string_view kNames[] = {"htk", "slaney"};
  return kNames;
}

std::span<const std::string_view> enum_names(Logarithm /*kind*/) {
  static constexpr std::string_view kNames[] = {"none", "natural", "decibels"};
  return kNames;
}

std::span<const std::string_view> enum_names(Arithmetic /*kind*/) {
  static constexpr std::string_view kNames[] = {"float", "automatic", "fixed"};
  return kNames;
}

const Operator SoundFeatures::kOperator = define<SoundFeatures>({
    .name = "sound_features",
    .summary = "The spectrum, mel bands or MFCC of each frame of sound.",
    .infer = infer_features,
    .axes = {.acts_along = [](const Attributes&, const Node& node) { return Ints{node.input(0)->rank() - 1}; }},
    .scales = +[](const SoundFeatures& op) { return op.arithmetic == Arithmetic::Float ? ScaleRule{} : kOwnScale; },
    .lower = lower_features,
    .decompose = decompose_features,
    .macs = count_feature_macs,
});

}  // namespace sprat
