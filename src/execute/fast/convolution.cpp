#include <algorithm>
#include <mutex>

#include "execute/fast/dense.h"
#include "execute/fast/loops.h"
#include "execute/fast/patches.h"
#include "execute/fast/routine.h"
#include "execute/fast/winograd.h"
#include "ir/operator.h"
#include "ops/fixed_point.h"
#include "ops/linear.h"
#include "runtime/generic/fixed_point.h"
#include "support/checked_math.h"
#include "support/threads.h"

namespace sprat {
namespace {

constexpr int64_t kMacsPerTask = 1 << 18;
// Sums of this many products of 16 and 8 bits fit in 32.
constexpr int64_t kMostDepthwiseTaps = 256;

// Turns the sums of an integer layer into its stored results.
class SumRescaler {
 public:
  SumRescaler() = default;
  SumRescaler(const Attributes& attributes, const Type& input, const Type& weights, const Tensor* bias,
              const Type& result)
      : wide_bias_(bias != nullptr ? bias->to_ints() : Ints(weights.size(0))),
        bias_(wide_bias_.begin(), wide_bias_.end()),
        range_(stored_range(*attributes.find<Activation>(), result)),
        zero_point_(result.zero_point()),
        is_wide_(result.element == ElementType::I16) {
    for (const FixedScale& scale : channel_scales(input, weights, result)) {
      multipliers_.push_back(scale.multiplier);
      shifts_.push_back(scale.shift);
    }
  }

  bool is_wide() const { return is_wide_; }

  // Stores `count` channels from `channel` on, at element `at` of the result.
  template <class Sum>
  void store(const Sum* sums, int64_t channel, int64_t count, void* result, int64_t at) const {
    if constexpr (std::is_same_v<Sum, int32_t>) {
      if (!is_wide_) {
        return rescale_to_bytes_(
            {count, &bias_[channel], &multipliers_[channel], &shifts_[channel], zero_point_, range_.low, range_.high},
            sums, static_cast<uint8_t*>(result) + at);
      }
    }
    for (int64_t i = 0, c = channel; i < count; ++i, ++c) {
      const int32_t scaled = sprat_rescale_wide(sums[i] + wide_bias_[c], multipliers_[c], shifts_[c]);
      static_cast<int16_t*>(result)[at + i] =
          std::clamp<int64_t>(int64_t{scaled} + zero_point_, range_.low, range_.high);
    }
  }

 private:
  Ints wide_bias_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> multipliers_;
  std::vector<int32_t> shifts_;
  StoredRange range_;
  int32_t zero_point_ = 0;
  bool is_wide_ = false;
  decltype(Loops::rescale_to_bytes) rescale_to_bytes_ = loops().rescale_to_bytes;
};

// A tensor's elements as the kernels multiply them: real values for float, else stored ones less the zero point.
template <class T>
Tensor as_factors(const Tensor& tensor) {
  const Type& type = tensor.type();
  if constexpr (std::is_same_v<T, float>) {
    return type.element == ElementType::F32 ? tensor : Tensor::of(type.shape, tensor.to_reals());
  } else {
    Tensor centred = reusable_tensor(type.with_element(kElementTypeOf<T>));
    const Ints& zero_points = type.quantization->zero_points;
    const int64_t run = tensor.element_count() / std::ssize(zero_points);
    parallel_ranges(tensor.element_count(), zero_points.size() > 1 ? run : 4 * kElementsPerTask,
                    [&](int64_t first, int64_t end) {
                      const uint8_t* from = tensor.bytes().data() + first * size_of(type.element);
                      const auto zero_point = static_cast<int32_t>(zero_points[first / run]);
                      T* to = mutable_data_of<T>(centred) + first;
                      if constexpr (sizeof(T) == 2)
                        loops().centre_to_shorts(from, type.element, zero_point, to, end - first);
                      if constexpr (sizeof(T) == 4)
                        loops().centre_to_ints(from, type.element, zero_point, to, end - first);
                    });
    return centred;
  }
}

// What the layers below share.
struct LayerSetup {
  Patches patches;
  int64_t outputs = 0;
  Activation activation;
  std::vector<float> float_bias;
  SumRescaler rescaler;
};

template <class T>
class DenseLayer : LayerSetup {
 public:
  DenseLayer(LayerSetup setup, const Tensor& weights) : LayerSetup(std::move(setup)) {
    const Tensor factors = as_factors<T>(weights);
    const int64_t depth = patches.depth(), columns = outputs / patches.groups;
    for (int64_t group = 0; group < patches.groups; ++group) {
      matrices_.emplace_back(data_of<T>(factors) + group * columns * depth, depth, columns, 1, depth);
    }
  }

  void run(const Tensor& input, Tensor& result) const {
    const Tensor image = as_factors<T>(input);
    // Blocks of rows stay in the cache while the panels pass; a layer with few rows shares out its panels instead.
    const int64_t block = std::clamp<int64_t>(8192 / patches.depth() / 24 * 24, patches.rows() <= 72 ? 72 : 48, 192);
    const int64_t blocks = ceil_divide(patches.rows(), block), panels = matrices_[0].panels();
    const auto threads = static_cast<int64_t>(thread_count());
    const int64_t parts = blocks * patches.groups >= 4 * threads ? 1 : std::min(panels, threads);
    const int64_t macs = std::min(block, patches.rows()) * patches.depth() * outputs / patches.groups / parts;
    parallel_ranges(patches.groups * blocks * parts, kMacsPerTask / (macs + 1), [&](int64_t first, int64_t end) {
      for (int64_t task = first; task < end; ++task) {
        const int64_t part = task % parts, row = task / parts % blocks * block;
        run_block(data_of<T>(image), task / parts / blocks, {row, std::min(block, patches.rows() - row)},
                  {panels * part / parts, panels * (part + 1) / parts}, result.mutable_data());
      }
    });
  }

 private:
  using Matrix = PackedMatrix<T>;
  using Product = MatrixProduct<typename Matrix::Word, typename Matrix::Sum>;

  // `rows` is the first and a count; `panels` is the first and the end.
  void run_block(const T* image, int64_t group, Pair rows, Pair panels, void* result) const {
    const Matrix& matrix = matrices_[group];
    const int64_t depth = patches.depth();
    const bool in_place = patches.is_pointwise() && depth % Matrix::kPerWord == 0;
    const int64_t stride = in_place ? patches.channels : matrix.words() * Matrix::kPerWord;
    const Buffer<T> gathered(in_place ? 0 : rows[1] * stride);
    if (!in_place) {
      for (int64_t row = 1; row <= rows[1]; ++row) gathered.data()[row * stride - 1] = 0;
      patches.gather(image, group, rows[0], rows[1], gathered.data(), stride);
    }
    const T* a = in_place ? image + rows[0] * stride + group * depth : gathered.data();
    Product product = {.rows = rows[1],
                       .a = reinterpret_cast<const typename Matrix::Word*>(a),
                       .a_row_stride = stride / Matrix::kPerWord};
    for (int64_t panel = panels[0]; panel < panels[1]; ++panel) {
      const int64_t channel = group * (outputs / patches.groups) + panel * Matrix::kPanelColumns;
      if constexpr (Matrix::kIsFloat) {
        product.c = static_cast<float*>(result) + rows[0] * outputs + channel;
        product.c_stride = outputs;
        product.start = &float_bias[channel];
        product.clamp = activation;
        matrix.multiply_panel(panel, product, 0, matrix.words());
      } else {
        run_integer_panel(matrix, panel, product, channel, result, rows[0] * outputs + channel);
      }
    }
  }

  void run_integer_panel(const Matrix& matrix, int64_t panel, Product product, int64_t channel, void* result,
                         int64_t at) const {
    const int64_t width = matrix.width(panel), count = product.rows * width;
    const Buffer<int32_t> sums(count);
    product.c = sums.data();
    product.c_stride = width;
    const auto store = [&](const auto* all) {
      for (int64_t row = 0; row < product.rows; ++row)
        rescaler.store(all + row * width, channel, width, result, at + row * outputs);
    };
    if (!rescaler.is_wide()) {
      matrix.multiply_panel(panel, product, 0, matrix.words());
      return store(sums.data());
    }
    Ints wide(count);
    for (int64_t word = 0; word < matrix.words(); word += Matrix::kWordsAtOnce) {
      matrix.multiply_panel(panel, product, word, std::min(matrix.words(), word + Matrix::kWordsAtOnce));
      for (int64_t i = 0; i < count; ++i) wide[i] += sums.data()[i];
    }
    store(wide.data());
  }

  std::vector<Matrix> matrices_;
};

class WinogradLayer {
 public:
  WinogradLayer(LayerSetup setup, const Tensor& weights)
      : setup_(std::move(setup)),
        weights_(weights),
        convolution_(setup_.patches, data_of<float>(as_factors<float>(weights)), setup_.float_bias, setup_.activation) {
  }

  void run(const Tensor& input, Tensor& result) const {
    if (!convolution_.run(data_of<float>(input), mutable_data_of<float>(result)))
      DenseLayer<float>(setup_, weights_).run(input, result);
  }

 private:
  LayerSetup setup_;
  Tensor weights_;
  WinogradConvolution convolution_;
};

template <class T>
class DepthwiseLayer : LayerSetup {
 public:
  DepthwiseLayer(LayerSetup setup, const Tensor& weights)
      : LayerSetup(std::move(setup)), weights_(patches.taps() * outputs), bias_(float_bias.begin(), float_bias.end()) {
    const Tensor factors = as_factors<T>(weights);
    for (int64_t i = 0; i < std::ssize(weights_); ++i) {
      weights_[i % patches.taps() * outputs + i / patches.taps()] = data_of<T>(factors)[i];
    }
    bias_.resize(outputs);
  }

  void run(const Tensor& input, Tensor& result) const {
    const Tensor image = as_factors<T>(input);
    const int64_t line = patches.output[1] * outputs;
    parallel_ranges(patches.batch * patches.output[0], kMacsPerTask / 2 / (line * patches.taps()),
                    [&](int64_t first, int64_t end) {
                      const Buffer<T> sums(std::is_same_v<T, float> ? 0 : line);
                      for (int64_t row = first; row < end; ++row) {
                        if constexpr (std::is_same_v<T, float>) {
                          run_line(data_of<T>(image), row, mutable_data_of<float>(result) + row * line);
                        } else {
                          run_line(data_of<T>(image), row, sums.data());
                          for (int64_t at = 0; at < line; at += outputs) {
                            rescaler.store(sums.data() + at, 0, outputs, result.mutable_data(), row * line + at);
                          }
                        }
                      }
                    });
  }

 private:
  void run_line(const T* image, int64_t row, T* to) const {
    const int64_t width = patches.output[1], stride = patches.window.stride[1];
    int64_t pixels[kMostDepthwiseTaps];
    typename DepthwiseRun<T>::Tap taps[kMostDepthwiseTaps];
    for (int64_t x = 0, count = 0; x < width; x += count) {
      const int64_t right = patches.source(1, x, patches.kernel[1] - 1);
      const bool is_inside = patches.source(1, x, 0) >= 0 && right >= 0;
      count = is_inside ? std::min(width - x, (patches.input[1] - 1 - right) / stride + 1) : 1;
      patches.source_pixels(row * width + x, pixels);
      int64_t used = 0;
      for (int64_t tap = 0; tap < patches.taps(); ++tap) {
        if (pixels[tap] >= 0) taps[used++] = {image + pixels[tap] * outputs, &weights_[tap * outputs]};
      }
      convolve_depthwise(
          DepthwiseRun<T>{taps, used, count, outputs, stride * outputs, bias_.data(), to + x * outputs, activation});
    }
  }

  std::vector<T> weights_;
  std::vector<T> bias_;
};

// Constant weights are packed once, when they are first needed.
template <class Layer>
Routine layer_routine(const Operation& operation, const LayerSetup& shared) {
  struct Cache {
    std::once_flag once;
    std::optional<Layer> layer;
  };
  bool is_constant = true;
  for (const Program::Source& source : operation.inputs.subspan(1)) is_constant &= !source.type || source.constant;
  return [shared, attributes = operation.attributes, cache = is_constant ? std::make_shared<Cache>() : nullptr](
             std::span<const Tensor* const> inputs, std::span<Tensor> results) {
    const auto make = [&] {
      LayerSetup setup = shared;
      const Tensor* bias = inputs.size() > 2 ? inputs[2] : nullptr;
      if (results[0].type().is_quantized()) {
        setup.rescaler = {attributes, inputs[0]->type(), inputs[1]->type(), bias, results[0].type()};
      } else {
        setup.float_bias = bias != nullptr ? bias->to_reals() : std::vector<float>(setup.outputs);
      }
      return Layer(std::move(setup), *inputs[1]);
    };
    if (!cache) return make().run(*inputs[0], results[0]);
    std::call_once(cache->once, [&] { cache->layer.emplace(make()); });
    cache->layer->run(*inputs[0], results[0]);
  };
}

bool has_integer_routine(const Operation& operation) {
  const Type &input = operation.input(), &weights = operation.input(1), &result = operation.result();
  if (!input.is_quantized() || !weights.is_quantized() || !result.is_quantized()) return false;
  const Quantization& scales = *weights.quantization;
  const Type* bias = operation.inputs.size() > 2 ? operation.inputs[2].type : nullptr;
  const bool is_wide = input.element == ElementType::I16;
  return input.element == result.element && size_of(weights.element) == 1 && scales.axis <= 0 &&
         scales.block_size == 0 && input.quantization->per_tensor() && result.quantization->per_tensor() &&
         (is_wide ? input.zero_point() == 0 && weights.element == ElementType::I8 : input.element == weights.element) &&
         (bias == nullptr || bias->element == (is_wide ? ElementType::I64 : ElementType::I32));
}

}  // namespace

Routine weighted_routine(const Operation& operation) {
  const Attributes& attributes = operation.attributes;
  const auto* conv = attributes.get_if<Conv>();
  const auto* dense = attributes.get_if<FullyConnected>();
  if (conv == nullptr && dense == nullptr && !attributes.is<TransposedConv>()) return {};
  if ((conv ? conv->dynamic_range : dense ? dense->dynamic_range : DynamicRange::Off) != DynamicRange::Off) return {};
  const bool is_float = operation.input().element == ElementType::F32 && operation.result().element == ElementType::F32;
  if (!is_float && !has_integer_routine(operation)) return {};

  const LayerSetup setup = {Patches::of(attributes, operation.input(), operation.input(1), operation.result()),
                            operation.input(1).size(0), *attributes.find<Activation>()};
  const Patches& patches = setup.patches;
  if (conv != nullptr && patches.groups == setup.outputs && patches.group_channels() == 1 && patches.groups > 1 &&
      patches.taps() <= kMostDepthwiseTaps) {
    return is_float ? layer_routine<DepthwiseLayer<float>>(operation, setup)
                    : layer_routine<DepthwiseLayer<int32_t>>(operation, setup);
  }
  if (is_float && WinogradConvolution::suits(patches, setup.outputs))
    return layer_routine<WinogradLayer>(operation, setup);
  return is_float ? layer_routine<DenseLayer<float>>(operation, setup)
                  : layer_routine<DenseLayer<int16_t>>(operation, setup);
}

}  // namespace sprat
