// MatMul, and FullyConnected with weights that are not constant. A few columns at a time are packed for the tuned
// kernels while the model runs, and then meet every row.

#include <algorithm>

#include "formats/c/kernel_family.h"
#include "formats/c/layer.h"
#include "ops/linear.h"
#include "ops/lowering.h"
#include "support/checked_math.h"
#include "support/error.h"

namespace sprat::c {
namespace {

// More columns at once would save little time, and take RAM.
constexpr int64_t kPackedBytes = 2048;

// The rows of the first operand, or the columns of the second. Steps are in elements.
struct MatrixLines {
  const Value* value = nullptr;
  int64_t count = 0, depth = 0;
  // Along a line, and from one to the next.
  int64_t step = 1, line_step = 0;

  MatrixLines(const Value* matrices, bool are_contiguous) : value(matrices) {
    const Type& type = value->type();
    count = type.rank() > 1 ? type.size(type.rank() - 2) : 1;
    depth = line_step = type.size(type.rank() - 1);
    if (are_contiguous) return;
    std::swap(count, depth);
    std::swap(step, line_step);
  }

  int64_t element() const { return static_cast<int64_t>(size_of(value->type().element)); }
  std::string matrix(int64_t lines) const {
    return fmt::format("&(const sprat_matrix){{{}, {}, {}, {}}}", lines, depth, step, line_step);
  }
};

Ints leading_sizes(const Type& type) {
  Ints sizes = type.sizes();
  sizes.resize(std::max<size_t>(sizes.size(), 2) - 2);
  return sizes;
}

class RunTimeProduct {
 public:
  RunTimeProduct(const Node& node, const MatrixLines& rows, const MatrixLines& columns, KernelFamily family,
                 Lowering& lowering)
      : rows_(rows),
        columns_(columns),
        result_(node.result()),
        family_(std::move(family)),
        leading_(leading_sizes(result_->type())),
        uses_section_(lowering.options.weight_buffer == 0) {
    for (const Value* value : {rows.value, columns.value, result_}) {
      if (value->constant() == nullptr) buffers_[value] = lowering.buffer(value);
    }
    if (rows.step == 1 && product(leading_sizes(columns.value->type())) == 1) {
      rows_.count *= product(leading_);
      leading_.clear();
    }
    std::vector<uint8_t> fewest;
    family_.pack(0, 1, fewest);
    const int64_t most = std::max<int64_t>(kPackedBytes / std::ssize(fewest), 1) * family_.lanes;
    parts_ = ceil_divide(columns.count, most);
    part_ = std::min(round_up(ceil_divide(columns.count, parts_), family_.lanes), columns.count);
    packed_bytes_ = round_up(ceil_divide(part_, family_.lanes) * std::ssize(fewest), 8);
    if (rows_.count >= family_.tile && std::max(pitch(), out_pitch()) <= family_.largest_pitch_in_tile)
      tile_ = family_.tile;
  }

  // Scratch holds the packed columns, the gathered rows, and then what the kernel needs.
  Layer layer() const {
    Layer layer{.kernel = "matmul " + family_.name, .overread = family_.overread};
    for (const Value* value : {rows_.value, columns_.value}) {
      if (buffers_.contains(value)) layer.task.reads.push_back({buffers_.at(value)});
    }
    layer.task.writes = {buffers_.at(result_)};
    layer.task.scratch = kernel_scratch() + tile_ * family_.scratch_per_pixel;
    const double column = (tile_ > 1 ? family_.cost_in_tile : family_.cost_alone) * static_cast<double>(rows_.count) +
                          6.0 * static_cast<double>(columns_.depth);
    layer.task.cost = column * static_cast<double>(product(leading_) * parts_ * part_);
    layer.write = [*this](const Site& site, Source& source) { return text(site, source); };
    return layer;
  }

 private:
  int64_t out_element() const { return static_cast<int64_t>(size_of(result_->type().element)); }
  int64_t pitch() const { return rows_.depth * rows_.element(); }
  int64_t out_pitch() const { return columns_.count * out_element(); }
  int64_t kernel_scratch() const { return packed_bytes_ + (rows_.step > 1 ? round_up(tile_ * pitch(), 8) : 0); }

  // The address of this turn's matrix.
  std::string matrix_of(const Value* value, int64_t bytes, const Site& site, Source& source) const {
    const Tensor* constant = value->constant();
    std::string text = constant != nullptr
                           ? "(const int8_t *)" + source.constant(*constant, uses_section_ && is_large(*constant))
                           : site.whole(buffers_.at(value));
    if (leading_.empty()) return text;
    const Ints sizes = leading_sizes(value->type());
    const Ints strides = broadcast_strides({value->type().element, Shape(sizes.begin(), sizes.end())}, leading_);
    for (size_t axis = 0; axis < leading_.size(); ++axis) {
      if (leading_[axis] > 1 && strides[axis] != 0) text += fmt::format(" + i{} * {}", axis, strides[axis] * bytes);
    }
    return text;
  }

  // The rows from `first` to `end`, `tile` at a time.
  std::string rows_text(int64_t first, int64_t end, int64_t tile, Source& source) const {
    if (first == end) return {};
    std::string in = fmt::format("a + row * {}", rows_.line_step * rows_.element());
    std::string text;
    if (rows_.step > 1) {
      text = fmt::format("sprat_gather_lines(scratch + {}, {}, {}, {});\n", packed_bytes_, in, rows_.element(),
                         rows_.matrix(tile));
      in = fmt::format("scratch + {}", packed_bytes_);
      source.count({"gather_lines"});
    }
    source.count({"matmul_rows", {{"loop", end - first > tile}}});
    text += fmt::format("{}({}, scratch, out + row * {} + first * {}, scratch + {});\n",
                        family_.define(tile_shape(tile, part_, pitch(), out_pitch()), source), in, out_pitch(),
                        out_element(), kernel_scratch());
    return fmt::format("for (int32_t row = {}; row < {}; row += {}) {{\n{}}}\n", first, end, tile, indented(text));
  }

  std::string text(const Site& site, Source& source) const {
    if (parts_ > 1) source.count({"parts"});
    // The last part may repeat some columns.
    std::string part =
        fmt::format("const int32_t first = part < {} ? part * {} : {};\n", parts_ - 1, part_, columns_.count - part_);
    part += family_.pack_at_run_time("scratch", fmt::format("b + first * {}", columns_.line_step * columns_.element()),
                                     "first", columns_.matrix(part_), source);
    const int64_t in_tiles = rows_.count / tile_ * tile_;
    part += rows_text(0, in_tiles, tile_, source);
    part += rows_text(in_tiles, rows_.count, 1, source);

    const std::string a = matrix_of(rows_.value, rows_.count * pitch(), site, source);
    const std::string b = matrix_of(columns_.value, columns_.count * columns_.depth * columns_.element(), site, source);
    std::string text = fmt::format(
        "const int8_t *const a = {}, *const b = {};\nint8_t *const out = {};\nfor (int32_t part = 0; part < {}; "
        "++part) {{\n{}}}\n",
        a, b, matrix_of(result_, rows_.count * out_pitch(), site, source), parts_, indented(part));
    for (size_t axis = leading_.size(); axis-- > 0;) {
      if (leading_[axis] == 1) continue;
      text =
          fmt::format("for (int32_t i{0} = 0; i{0} < {1}; ++i{0}) {{\n{2}}}\n", axis, leading_[axis], indented(text));
      source.count({"matrices"});
    }
    return fmt::format("int8_t *const scratch = arena + {};\n{}", site.scratch(), text);
  }

  MatrixLines rows_, columns_;
  const Value* result_;
  KernelFamily family_;
  // The result's axes before its matrices.
  Ints leading_;
  bool uses_section_;
  std::map<const Value*, plan::BufferId> buffers_;
  int64_t parts_ = 1, part_ = 0, packed_bytes_ = 0, tile_ = 1;
};

// With blank weights, which stand for those that come at run time.
std::optional<Filters> blank_filters(const Node& node, const MatrixLines& columns) {
  const Type& type = columns.value->type();
  const auto* dense = node.get_if<FullyConnected>();
  const Value* bias = dense != nullptr ? node.input(2) : nullptr;
  if (dense != nullptr && dense->dynamic_range != DynamicRange::Off) return std::nullopt;
  if (bias != nullptr && bias->constant() == nullptr) return std::nullopt;
  if (type.is_quantized() && !type.quantization->per_tensor()) return std::nullopt;
  const Type blank = type.with_shape({columns.count, columns.depth});
  Filters filters{node.input(0)->type(),
                  node.result()->type(),
                  Tensor::zeros(blank),
                  {},
                  dense != nullptr ? dense->activation : Activation{}};
  if (type.element == ElementType::U8) std::ranges::fill(filters.weights.mutable_values<uint8_t>(), 128);
  if (bias != nullptr) filters.bias = *bias->constant();
  return filters;
}

}  // namespace

std::optional<Layer> matmul_layer(const Node& node, Lowering& lowering) {
  const auto* matmul = node.get_if<MatMul>();
  if (matmul == nullptr && !node.is<FullyConnected>()) return std::nullopt;
  if (node.input(0)->type().element_count() == 0 || node.result()->type().element_count() == 0) return std::nullopt;
  const MatrixLines rows(node.input(0), matmul == nullptr || !matmul->transpose_a);
  const MatrixLines columns(node.input(1), matmul == nullptr || matmul->transpose_b);
  if (std::max(columns.count, columns.depth) > kLargestCount) return std::nullopt;
  // Columns that lie in order, and meet only one row, cannot repay their packing.
  if (columns.step == 1 &&
      node.result()->type().element_count() * columns.depth == columns.value->type().element_count())
    return std::nullopt;

  const std::optional<Filters> filters = blank_filters(node, columns);
  if (!filters) return std::nullopt;
  const KernelWish wish{lowering.core, false, lowering.wants_small_code()};
  std::optional<KernelFamily> family =
      filters->input.is_quantized() ? long_kernels(*filters, wish) : float_kernels(*filters, wish);
  if (!family || !family->pack_at_run_time) return std::nullopt;
  return RunTimeProduct(node, rows, columns, std::move(*family), lowering).layer();
}

}  // namespace sprat::c
