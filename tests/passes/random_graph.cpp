#include "passes/random_graph.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/build.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/spatial.h"
#include "passes/random_values.h"
#include "support/error.h"

namespace sprat {
namespace {

class GraphGrower {
 public:
  GraphGrower(uint64_t seed, const RandomGraphOptions& options) : dice_(seed, b_) {
    layout_ = dice_.one_in(3) ? Layout::ChannelsLast : Layout::ChannelsFirst;
    ImageShape image = {dice_.one_of({1, 1, 2}), dice_.one_of({4, 4, 6, 1}), dice_.one_of({4, 6}),
                        dice_.one_of({4, 4, 6})};
    if (options.open_sizes > 0) image.batch = Dim::symbol("n");
    if (options.open_sizes > 1) image.height = Dim::symbol("h");
    if (options.open_sizes > 2) image.width = Dim::symbol("w");
    Type type = {ElementType::F32, image.in(layout_)};
    if (!is_float(options.element)) type = like_int8(type.with_element(options.element), 0.02F, -3);
    if (dice_.one_in(3)) values_.push_back(graph_->add_input({"y"}, type));
    values_.push_back(graph_->add_input({"x"}, type));
  }

  // A step that does not suit its input is refused by inference, and may leave dead nodes.
  bool grow() {
    constexpr int64_t kMostElements = 1500;
    using G = GraphGrower;
    constexpr Value* (G::* kSteps[])(Value*) = {
        &G::convolve,  &G::convolve, &G::convolve, &G::convolve, &G::convolve,  &G::deconvolve, &G::dilate,
        &G::siblings,  &G::pool,     &G::resize,   &G::connect,  &G::clamp,     &G::clamp,      &G::curve,
        &G::gate,      &G::scale,    &G::scale,    &G::scale,    &G::combine,   &G::combine,    &G::transpose,
        &G::transpose, &G::reshape,  &G::reshape,  &G::slice,    &G::gather,    &G::pad,        &G::join,
        &G::split,     &G::shuffle,  &G::spread,   &G::reduce,   &G::normalize, &G::reconvert,  &G::repeat,
        &G::mask,      &G::attend,   &G::widen};
    Value* x = dice_.one_in(5) ? values_[dice_.below(std::ssize(values_))] : values_.back();
    try {
      Value* result = (this->*kSteps[dice_.below(std::ssize(kSteps))])(x);
      if (result == x || result->rank() == 0 || any_unknown(result->shape())) return false;
      const Dim count = product(result->shape()).substitute({{"n", 2}, {"h", 6}, {"w", 6}});
      if (count.number() <= 0 || count.number() > kMostElements) return false;
      values_.push_back(result);
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      return false;
    }
  }

  Model finish() {
    for (Value* value : values_) {
      const bool is_output = value == values_.back() || (value->uses().empty() ? !dice_.one_in(5) : dice_.one_in(15));
      if (is_output) graph_->add_output({fmt::format("out{}", graph_->outputs().size())}, value);
    }
    graph_->tidy();
    return {.graphs = {graph_}};
  }

 private:
  int64_t any_axis(const Value* x) {
    return x->rank() == 4 && dice_.one_in(2) ? channel_axis(layout_) : dice_.below(x->rank());
  }
  Activation sometimes_range() { return dice_.one_in(4) ? dice_.range() : Activation{}; }
  Value* rescaled(Attributes attributes, const Values& inputs) {
    return b_.add_as(dice_.storage(inputs[0]->type()), std::move(attributes), inputs);
  }
  Values layer_inputs(Value* x, const Shape& shape) {
    Value* weights = dice_.weights(x, shape);
    return {x, weights, dice_.bias(x, weights)};
  }
  int64_t channels_of(const Value* x) const { return ImageShape::of(x->shape(), layout_).channels.number(); }

  // Open images keep their size, so that any trial size will do.
  Window window_for(const Value* x, int64_t kernel) {
    const bool is_open = !all_numbers(std::span(x->shape()).subspan(1));
    const int64_t stride = !is_open && dice_.one_in(4) ? 2 : 1;
    const int64_t pad = is_open || !dice_.one_in(3) ? kernel / 2 : 0;
    return {.stride = {stride, stride}, .pad_before = {pad, pad}, .pad_after = {pad, pad}};
  }

  Value* convolve(Value* x) {
    const int64_t channels = channels_of(x);
    const int64_t groups = dice_.one_of<int64_t>({1, 1, 1, 1, 2, channels, channels});
    if (channels % groups != 0) return x;
    const int64_t kernel = dice_.one_of({1, 1, 3});
    const int64_t rows = groups > 2 ? channels * dice_.one_of({1, 1, 1, 2}) : dice_.one_of({4, 4, 6, 8});
    const Conv conv = {window_for(x, kernel), groups, layout_, sometimes_range()};
    return rescaled(conv, layer_inputs(x, {rows, kernel, kernel, channels / groups}));
  }

  Value* deconvolve(Value* x) {
    const TransposedConv conv = {.window = {.stride = {2, 2}}, .layout = layout_};
    Value* y = rescaled(conv, layer_inputs(x, {4, 3, 3, channels_of(x)}));
    return dice_.one_in(2) ? y : build::slice(b_, y, 2, dice_.below(2), y->shape()[2] - 2);
  }

  Value* dilate(Value* x) {
    if (layout_ != Layout::ChannelsLast || !x->type().is_static()) return x;
    const int64_t pad = dice_.one_of({0, 2, 2});
    Value* y = b_.add(SpaceToBatch{{2, 2}, {pad, pad}, {pad, pad}}, {x});
    y = rescaled(Conv{}, layer_inputs(y, {4, 2, 2, channels_of(x)}));
    const Pair before = {dice_.below(2), 0};
    return b_.add(BatchToSpace{{2, 2}, before, {0, dice_.below(2)}}, {dice_.one_in(2) ? y : clamp(y)});
  }

  Value* siblings(Value* x) {
    const Conv conv = {.layout = layout_, .activation = sometimes_range()};
    Value* first = rescaled(conv, layer_inputs(x, {4, 1, 1, channels_of(x)}));
    Value* second = b_.add_as(first->type(), conv, layer_inputs(x, {dice_.one_of({1, 2, 4}), 1, 1, channels_of(x)}));
    if (dice_.one_in(2)) return build::concat(b_, {first, second}, channel_axis(layout_));
    values_.push_back(first);
    return second;
  }

  Value* pool(Value* x) {
    const PoolKind kind = dice_.one_in(3) ? PoolKind::Average : PoolKind::Max;
    const ImageShape image = ImageShape::of(x->shape(), layout_);
    if (dice_.one_in(5)) return b_.add(Pool{kind, {image.height.number(), image.width.number()}, {}, layout_}, {x});
    Window window = window_for(x, 3);
    if (x->type().is_static() && dice_.one_in(2)) window.stride = {2, 2};
    return b_.add(Pool{kind, {3, 3}, window, layout_, sometimes_range()}, {x});
  }

  Value* resize(Value* x) {
    const ResizeKind kind = dice_.one_of({ResizeKind::Nearest, ResizeKind::Bilinear});
    return b_.add(Resize{kind, dice_.one_of({4, 6}), 4, ResizeGrid::HalfPixel, layout_}, {x});
  }

  Value* connect(Value* x) {
    if (dice_.one_in(2)) x = build::reshape(b_, x, {x->shape()[0], product(std::span(x->shape()).subspan(1))});
    const int64_t rows = dice_.one_of({4, 6, 16});
    const int64_t columns = x->shape().back().number();
    Value* y = !x->type().is_quantized() && dice_.one_in(2)
                   ? b_.add(MatMul{}, {x, dice_.constant(x->type().with_shape({columns, rows}))})
                   : rescaled(FullyConnected{}, layer_inputs(x, {rows, columns}));
    return y->rank() == 2 && rows == 16 ? build::reshape(b_, y, {y->shape()[0], 4, 2, 2}) : y;
  }

  Value* clamp(Value* x) {
    return dice_.one_in(4) ? rescaled(Clamp{dice_.range()}, {x}) : b_.add(Clamp{dice_.range()}, {x});
  }

  Value* curve(Value* x) {
    using enum UnaryKind;
    if (x->type().is_quantized()) return rescaled(dice_.one_in(2) ? Unary{HardSwish} : Unary{LeakyRelu, 0.2F}, {x});
    return b_.add(dice_.one_of<Unary>({{Tanh}, {Sigmoid}, {Neg}, {Abs}, {LeakyRelu, 0.2F}, {LeakyRelu, -0.5F}}), {x});
  }

  Value* gate(Value* x) {
    using enum BinaryKind;
    if (x->type().is_quantized()) return x;
    if (dice_.one_in(3)) return build::mul(b_, x, build::unary(b_, UnaryKind::Sigmoid, x));
    if (dice_.one_in(3)) {
      Value* negative = scale(build::clamp(b_, x, -kInfinity, 0));
      return build::add(b_, build::clamp(b_, x, 0, kInfinity), negative);
    }
    Value* ramp = build::clamp(b_, build::binary(b_, Add, x, dice_.one_of({3.0, 3.0, 2.0})), 0, 6);
    return build::binary(b_, Div, dice_.one_in(2) ? ramp : build::mul(b_, x, ramp), dice_.one_of({6.0, 6.0, 5.0}));
  }

  Binary arithmetic() {
    using enum BinaryKind;
    const BinaryKind kind = dice_.one_of({Add, Add, Mul, Mul, Sub});
    return {kind, sometimes_range()};
  }

  Value* scale(Value* x) {
    const int64_t axis = any_axis(x);
    Shape shape(dice_.one_in(4) ? 0 : x->rank() - axis, 1);
    if (!shape.empty()) shape[0] = x->type().size(axis);
    Values inputs = {x, dice_.constant(x->type().with_shape(shape))};
    if (dice_.one_in(4)) std::swap(inputs[0], inputs[1]);
    if (x->type().is_quantized() || !dice_.one_in(8)) return rescaled(arithmetic(), inputs);
    return b_.add(Binary{dice_.one_of({BinaryKind::Maximum, BinaryKind::Minimum, BinaryKind::Prelu})}, inputs);
  }

  Value* combine(Value* x) {
    const auto fits = [](const Dim& size, const Dim& full) { return size == full || size == 1; };
    for (const int64_t index : dice_.order(std::ssize(values_))) {
      const Shape& shape = values_[index]->shape();
      if (std::ssize(shape) > x->rank() || (values_[index] == x && !dice_.one_in(4))) continue;
      if (std::equal(shape.rbegin(), shape.rend(), x->shape().rbegin(), fits))
        return rescaled(arithmetic(), {x, values_[index]});
    }
    return x;
  }

  Value* transpose(Value* x) {
    const Ints order =
        dice_.one_of({to_channels_last(x->rank()), to_channels_first(x->rank()), dice_.order(x->rank())});
    Value* y = b_.add(Transpose{order}, {x});
    return dice_.one_in(2) ? y : build::transpose(b_, dice_.one_in(2) ? connect(y) : curve(y), inverse(order));
  }

  Value* reshape(Value* x) {
    Shape shape = x->shape();
    const int64_t axis = dice_.below(x->rank());
    if (axis > 0 && dice_.one_in(2)) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      const int64_t factor = shape[axis].number() % 2 == 0 ? dice_.one_of({1, 2, 2}) : 1;
      shape[axis] = shape[axis].number() / factor;
      shape.insert(shape.begin() + axis + dice_.below(2), factor);
    }
    Value* y = b_.add(Reshape{shape}, {x});
    if (dice_.one_in(2)) return y;
    y = dice_.one_in(2) ? scale(y) : transpose(y);
    return product(y->shape()) == product(shape) ? b_.add(Reshape{x->shape()}, {y}) : y;
  }

  Value* slice(Value* x) {
    const int64_t axis = any_axis(x);
    const int64_t size = x->type().size(axis);
    if (dice_.one_in(5)) return build::reverse(b_, x, axis);
    const int64_t start = dice_.below(size);
    return build::python_slice(b_, x, axis, start, size, dice_.one_of({1, 1, 2}));
  }

  Value* gather(Value* x) {
    const int64_t axis = any_axis(x);
    Ints indices = dice_.order(x->type().size(axis));
    if (dice_.one_in(3)) indices.front() = indices.back();
    if (dice_.one_in(3)) indices.resize(indices.size() / 2 + 1);
    return build::gather(b_, x, build::ints(b_, indices, ElementType::I32), axis);
  }

  Value* pad(Value* x) {
    Pad pad = {Ints(x->rank()), Ints(x->rank()), PadMode::Constant, dice_.one_of({0.0, 0.0, 0.0, 0.5})};
    pad.before[dice_.below(x->rank())] = dice_.below(3);
    pad.after[x->rank() / 2] = dice_.below(3);
    if (dice_.one_in(6)) pad.mode = PadMode::Edge;
    return b_.add(pad, {x});
  }

  Value* join(Value* x) {
    const int64_t axis = any_axis(x);
    Values parts = {x};
    for (Value* other : values_) {
      if (other->rank() != x->rank() || !same_storage(other->type(), x->type())) continue;
      Shape shape = other->shape();
      shape[axis] = x->shape()[axis];
      if (shape == x->shape() && dice_.one_in(2)) parts.insert(parts.begin() + dice_.below(2), other);
    }
    return b_.add(Concat{axis}, parts);
  }

  Value* split(Value* x) {
    const int64_t axis = any_axis(x);
    const int64_t size = x->type().size(axis);
    if (size < 2) return x;
    const int64_t cut = dice_.one_in(2) ? size / 2 : 1 + dice_.below(size - 1);
    Values parts = dice_.one_in(2)
                       ? build::split(b_, x, axis, {cut, size - cut})
                       : Values{build::slice(b_, x, axis, 0, cut), build::slice(b_, x, axis, cut, size - cut)};
    if (dice_.one_in(2)) {
      const Node& branch = *(dice_.one_in(2)   ? curve(parts[0])
                             : dice_.one_in(2) ? scale(parts[0])
                                               : normalize(parts[0]))
                                ->producer();
      Values inputs = branch.inputs();
      std::ranges::replace(inputs, parts[0], parts[1]);
      parts = {branch.result(), b_.add_as(branch.result()->type(), branch.attributes(), inputs)};
    }
    if (dice_.one_in(4)) std::swap(parts[0], parts[1]);
    if (dice_.one_in(3)) return build::concat(b_, parts, axis);
    values_.push_back(parts[0]);
    return parts[1];
  }

  Value* shuffle(Value* x) {
    const int64_t axis = any_axis(x);
    Shape shape = x->shape();
    if (shape[axis].number() % 2 != 0) return x;
    shape[axis] = shape[axis].number() / 2;
    shape.insert(shape.begin() + axis, 2);
    return build::reshape(b_, build::swap_axes(b_, build::reshape(b_, x, shape), axis, axis + 1), x->shape());
  }

  Value* spread(Value* x) {
    const ImageShape image = ImageShape::of(x->shape(), layout_);
    if (channels_of(x) % 4 != 0 && !x->type().is_static()) return x;
    const bool channel_major = dice_.one_in(2);
    if (channels_of(x) % 4 != 0) return b_.add(SpaceToDepth{2, channel_major, layout_}, {x});
    if (layout_ == Layout::ChannelsLast || dice_.one_in(2)) return b_.add(DepthToSpace{2, channel_major, layout_}, {x});
    const int64_t channels = channels_of(x) / 4;
    Value* blocks = build::reshape(b_, x, {image.batch, channels, 2, 2, image.height, image.width});
    blocks = build::transpose(b_, blocks, channel_major ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 1, 4, 3, 5, 2});
    return build::reshape(b_, blocks, {image.batch, channels, image.height * 2, image.width * 2});
  }

  Value* reduce(Value* x) {
    const ReduceKind kind = dice_.one_of({ReduceKind::Mean, ReduceKind::Mean, ReduceKind::Max, ReduceKind::Sum});
    for (int64_t count = 1 + dice_.below(2); count > 0 && x->rank() > 1; --count) {
      const int64_t axis = dice_.below(x->rank());
      x = build::reduce(b_, kind, x, {axis}, !dice_.one_in(3));
    }
    return x;
  }

  Value* normalize(Value* x) {
    const int64_t axis = any_axis(x);
    if (x->type().is_quantized()) return b_.add_as(like_int8(x->type(), 1.0F / 256, -128), Softmax{axis}, {x});
    if (dice_.one_in(2)) return b_.add(Softmax{axis}, {x});
    Value* centred = dice_.one_in(3) ? x : build::sub(b_, x, build::reduce(b_, ReduceKind::Mean, x, {axis}));
    Value* squares = build::binary(b_, BinaryKind::Pow, centred, 2);
    Value* variance = build::reduce(b_, ReduceKind::Mean, squares, {dice_.one_in(4) ? any_axis(x) : axis});
    return build::div(b_, centred,
                      build::unary(b_, UnaryKind::Sqrt, build::binary(b_, BinaryKind::Add, variance, 0.01)));
  }

  Value* reconvert(Value* x) {
    if (!x->type().is_quantized()) return b_.add(Cast{ElementType::F32}, {b_.add(Cast{ElementType::F64}, {x})});
    const Type storage = dice_.storage(x->type());
    return b_.add_as(storage, Quantize{}, {dice_.one_in(2) ? x : b_.add(Dequantize{}, {x})});
  }

  // Values of other types pass between transposes.
  Value* mask(Value* x) {
    const Ints order = dice_.order(x->rank());
    Value* zero = build::scalar(b_, x, 0);
    Value* test = build::binary(b_, BinaryKind::Greater, build::transpose(b_, x, order), zero);
    Value* stored =
        build::cast(b_, test, dice_.one_of({ElementType::Bool, ElementType::U8, ElementType::I64, ElementType::F16}));
    test = build::cast(b_, build::transpose(b_, stored, inverse(order)), ElementType::Bool);
    return build::select(b_, test, x, dice_.constant(zero->type()));
  }

  Value* attend(Value* x) {
    if (x->rank() < 2 || x->type().is_quantized()) return x;
    Value* scores = b_.add(MatMul{}, {x, build::swap_axes(b_, x, -1, -2)});
    return b_.add(MatMul{}, {b_.add(Softmax{x->rank() - 1}, {scores}), x});
  }

  Value* widen(Value* x) {
    const int64_t axis = any_axis(x);
    if (!x->type().is_quantized() && dice_.one_in(3)) return b_.add(CumSum{axis, dice_.one_in(2)}, {x});
    Ints repeats(x->rank(), 1);
    repeats[axis] = 2;
    Shape shape = x->shape();
    shape[axis] = 2;
    return x->shape()[axis] == 1 ? b_.add(Broadcast{shape}, {x}) : b_.add(Tile{repeats}, {x});
  }

  Value* repeat(Value* x) {
    const Node* node = x->producer();
    if (node == nullptr || node->results().size() != 1) return x;
    return b_.add_as(dice_.one_in(2) || node->op().scales(node->attributes()).kind != ScaleRule::Kind::Free
                         ? x->type()
                         : dice_.storage(x->type()),
                     node->attributes(), node->inputs());
  }

  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Builder b_{*graph_};
  RandomValues dice_;
  Layout layout_;
  Values values_;
};

}  // namespace

Model random_graph(uint64_t seed, const RandomGraphOptions& options) {
  GraphGrower grower(seed, options);
  for (int steps = 0; steps < options.steps;) steps += grower.grow() ? 1 : 0;
  return grower.finish();
}

}  // namespace sprat
