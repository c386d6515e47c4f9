#include "stream/capacity.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/operator.h"
#include "ops/build.h"
#include "ops/dynamic.h"
#include "ops/folding.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "stream/passage.h"
#include "support/error.h"
#include "support/text.h"

namespace sprat::stream {
namespace {

// A size that is `base` + `slope` * the number of items in the caches before this run.
struct Affine {
  int64_t base = 0;
  int64_t slope = 0;
  friend bool operator==(const Affine&, const Affine&) = default;
};

// What leaves a reduction as it is.
double neutral_for(ReduceKind kind) {
  switch (kind) {
    case ReduceKind::Sum:
    case ReduceKind::Any: return 0;
    case ReduceKind::Product:
    case ReduceKind::All: return 1;
    case ReduceKind::Max: return -kInfinity;
    case ReduceKind::Min: return kInfinity;
    default: unsupported("it takes a mean over the cache");
  }
}

class CapacityBuilder {
 public:
  CapacityBuilder(const Graph& source, Graph& result, int64_t capacity)
      : source_(source), b_(result), capacity_(capacity), twins_(source.value_limit()) {}

  void add_cache(const StatePair& pair) {
    const Value& past = *source_.inputs()[pair.input];
    const Shape& present = source_.outputs()[pair.output]->shape();
    for (size_t axis = 0; axis < std::min(past.shape().size(), present.size()); ++axis) {
      const Dim growth = present[axis] - past.shape()[axis];
      const std::string_view symbol = past.shape()[axis].symbol_name();
      if (symbol.empty() || growth == Dim(0)) continue;
      if (!growth.is_number()) refuse_open(past, "grows by " + growth.to_string());
      if (growth.number() < 0 || growth.number() > capacity_ || (growth_ != 0 && growth_ != growth.number())) {
        usage_error("'{}' grows by {} in a run, which does not suit the capacity and the other caches", past.name(),
                    growth.number());
      }
      growth_ = growth.number();
      when_full_.emplace_back(symbol, capacity_ - growth_);
      return;
    }
    usage_error("'{}' is {} and does not grow, so it needs no capacity", past.name(), to_string(past.shape()));
  }

  void build() {
    Graph& graph = b_.graph();
    graph.name = source_.name;
    const size_t inputs = source_.input_ports().size(), outputs = source_.output_ports().size();
    for (size_t i = 0; i < inputs; ++i) add_input(source_.input_ports()[i], *source_.inputs()[i]);
    for (size_t i = 0; i < source_.states().size(); ++i) {
      twins_[source_.inputs()[inputs + i]->id()] = {graph.add_state(source_.states()[i])};
    }
    // Every runtime refuses an index that is out of range, while an update would only be moved to where it fits.
    Value* count = graph.add_state({"cache_length", Tensor::zeros({ElementType::I32, {1}})});
    held_ = build::gather(b_, counting(capacity_ - growth_ + 1, ElementType::I32), count, 0);
    total_ = build::binary(b_, BinaryKind::Add, held_, static_cast<double>(growth_));
    graph.set_next_state(source_.states().size(), total_);

    for (const Node* node : source_.nodes()) {
      b_.set_origin(node->shared_origin());
      try {
        add_node(*node);
      } catch (const Error& error) {
        unsupported("{} cannot work on a cache of {}: {}", node->describe(), counted(capacity_, "item"), error.what());
      }
    }
    for (size_t i = 0; i < source_.outputs().size(); ++i) {
      Value* value = twin_of(source_.outputs()[i]).value;
      i < outputs ? graph.add_output(source_.output_ports()[i], value) : graph.set_next_state(i - outputs, value);
    }
  }

 private:
  struct Twin {
    Value* value = nullptr;
    // The axis that has `capacity_` items, of which only the first `total_` mean something.
    int64_t axis = kNoAxis;
    // Only the first `held_` do.
    bool is_past = false;
  };

  [[noreturn]] static void refuse_open(const Value& input, const std::string& problem) {
    throw Error(ErrorKind::Usage, fmt::format("the input '{}' {}", input.name(), problem),
                "fix all sizes but the cache's length with --input-shape; a mask takes the capacity for its length");
  }

  std::optional<Affine> affine(const Dim& size) const {
    if (size.is_unknown()) return std::nullopt;
    Affine result;
    for (const DimTerm& term : size.terms()) {
      const bool is_length = term.factors.size() == 1 && std::ranges::count(when_full_, term.factors[0].symbol,
                                                                            &DimBindings::value_type::first) > 0;
      if (!is_length && !term.factors.empty()) return std::nullopt;
      (is_length ? result.slope : result.base) += term.coefficient;
    }
    return result;
  }

  bool is_total(const Dim& size) const { return affine(size) == Affine{growth_, 1}; }

  // The sizes as they are in this run.
  Value* at_run_time(const Shape& sizes, ElementType element) {
    Ints bases, slopes;
    for (const Dim& size : sizes) {
      const std::optional<Affine> line = affine(size);
      if (!line) unsupported("it needs the size {}", size.to_string());
      bases.push_back(line->base);
      slopes.push_back(line->slope);
    }
    Value* varying = build::mul(b_, held_, build::ints(b_, slopes, ElementType::I32));
    return build::cast(b_, build::add(b_, varying, build::ints(b_, bases, ElementType::I32)), element);
  }

  Value* counting(int64_t count, ElementType element) { return build::ints(b_, axis_range(0, count), element); }

  void add_input(const Port& port, const Value& input) {
    Twin& twin = twins_[input.id()];
    Type type = input.type();
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      Dim& size = type.shape[axis];
      if (size.is_number()) continue;
      twin.is_past = affine(size) == Affine{0, 1};
      if (twin.axis != kNoAxis || !(twin.is_past || is_total(size)))
        refuse_open(input, "is " + to_string(input.shape()));
      twin.axis = axis;
      size = capacity_;
    }
    twin.value = b_.graph().add_input(port, type);
  }

  Twin twin_of(const Value* value) {
    if (value == nullptr) return {};
    Twin& twin = twins_[value->id()];
    if (twin.value == nullptr) twin.value = b_.constant(*value->constant(), value->name());
    return twin;
  }

  Value* masked(const Twin& twin, double fill) {
    Shape shape(twin.value->rank(), 1);
    shape[twin.axis] = capacity_;
    Value* is_held = build::binary(b_, BinaryKind::Less, counting(capacity_, ElementType::I32), total_);
    return build::select(b_, build::reshape(b_, is_held, shape), twin.value, build::scalar(b_, twin.value, fill));
  }

  void add_node(const Node& node) {
    std::vector<Twin> in;
    for (const Value* input : node.inputs()) in.push_back(twin_of(input));
    std::optional<Twin> special;
    if (std::ranges::any_of(in, &Twin::is_past)) special = appended(node, in);
    if (const auto* sizes = node.get_if<DimValues>()) {
      special = {build::reshape(b_, at_run_time(sizes->values, sizes->element), to_shape(sizes->shape))};
    }
    if (const auto* range = node.get_if<Range>()) special = counted_range(*range, in);
    if (const auto* slice = node.get_if<Slice>()) special = sliced(*slice, in[0]);
    if (const auto* slice = node.get_if<DynamicSlice>()) special = sliced(with_known_bounds(node, *slice), in[0]);
    if (!special) return add_plain(node, in);
    if (special->value->name().empty()) special->value->set_name(node.result()->name());
    twins_[node.result()->id()] = *special;
  }

  Twin appended(const Node& node, const std::vector<Twin>& in) {
    const auto* concat = node.get_if<Concat>();
    if (concat == nullptr || in.size() != 2 || !in[0].is_past || concat->axis != in[0].axis ||
        node.input(1)->shape()[concat->axis] != Dim(growth_)) {
      unsupported("it reads the cache before the new items are added");
    }
    Shape starts(node.result()->rank());
    starts[concat->axis] = node.input(0)->shape()[concat->axis];
    return {b_.add(UpdateSlice{}, {in[0].value, in[1].value, at_run_time(starts, ElementType::I32)}), concat->axis};
  }

  Twin counted_range(const Range& range, const std::vector<Twin>& in) {
    const bool grows = is_total(range.length);
    Value* steps = counting(grows ? capacity_ : range.length.number(), ElementType::I32);
    Value* offsets = build::mul(b_, build::cast(b_, steps, in[0].value->type().element), in[2].value);
    return {build::add(b_, in[0].value, offsets), grows ? 0 : kNoAxis};
  }

  // The reader could not tell that the bounds are inside. With a capacity, sliced() can.
  Slice with_known_bounds(const Node& node, const DynamicSlice& dynamic) const {
    const std::optional<Shape> starts = known_dims(*node.input(1)), ends = known_dims(*node.input(2));
    if (!starts || !ends) unsupported("its bounds depend on the data");
    Slice slice = {*starts, *ends, dynamic.steps};
    for (size_t axis = 0; axis < starts->size(); ++axis) {
      const Dim& size = node.input(0)->shape()[axis];
      const auto inside = [&](const Dim& bound) {
        if (!bound.is_number()) return bound;
        if (bound.number() < 0) return size + bound;
        return bound.number() >= (size.is_number() ? size.number() : INT32_MAX) ? size : bound;
      };
      if (dynamic.steps[axis] != 1) unsupported("it passes over items");
      slice.starts[axis] = inside((*starts)[axis]);
      slice.sizes[axis] = inside((*ends)[axis]) - slice.starts[axis];
    }
    return slice;
  }

  Twin sliced(const Slice& slice, Twin twin) {
    for (int64_t axis = 0; axis < std::ssize(slice.starts); ++axis) {
      const Dim &start = slice.starts[axis], &size = slice.sizes[axis];
      if (start == Dim(0) && slice.steps[axis] == 1 && (is_total(size) || size.is_unknown())) {
        if (axis == twin.axis) continue;
        if (twin.axis != kNoAxis || size.is_unknown()) unsupported("it has the cache's length on two axes");
        twin = {build::slice(b_, twin.value, axis, 0, capacity_), axis};
        continue;
      }
      if (axis == twin.axis) twin.axis = kNoAxis;
      if (start.is_number()) {
        twin.value = build::slice(b_, twin.value, axis, start, size.number(), slice.steps[axis]);
      } else {
        Value* offsets = build::binary(b_, BinaryKind::Mul, counting(size.number(), ElementType::I32),
                                       static_cast<double>(slice.steps[axis]));
        twin.value =
            build::gather(b_, twin.value, build::add(b_, at_run_time({start}, ElementType::I32), offsets), axis);
      }
    }
    return twin;
  }

  // A gather takes only items that are held, but one that counts from the end must count from the last of those.
  void pick_among_held(const Node& node, std::vector<Twin>& in) {
    Ints columns;
    if (const auto* gather = node.get_if<Gather>(); gather != nullptr && gather->axis == in[0].axis) columns = {1};
    if (const auto* gather = node.get_if<GatherNd>();
        gather != nullptr && gather->batch_axes == 0 && in[0].axis != kNoAxis) {
      for (int64_t axis = 0; axis < in[1].value->shape().back().number(); ++axis) {
        columns.push_back(axis == in[0].axis ? 1 : 0);
      }
    }
    if (!contains(columns, 1)) return;
    in[0].axis = kNoAxis;
    Value* indices = in[1].value;
    Value* unused = build::binary(b_, BinaryKind::Sub, total_, static_cast<double>(capacity_));
    Value* shift =
        build::cast(b_, build::mul(b_, unused, build::ints(b_, columns, ElementType::I32)), indices->type().element);
    Value* moved = build::add(b_, indices, columns.size() == 1 ? build::reshape(b_, shift, {}) : shift);
    in[1].value = build::select(b_, build::binary(b_, BinaryKind::Less, indices, 0.0), moved, indices);
  }

  // Masks what an operator that works along the cache would take in from its unused items. False for other operators.
  bool mask_operands(const Node& node, std::vector<Twin>& in) {
    if (const auto* softmax = node.get_if<Softmax>(); softmax != nullptr && softmax->axis == in[0].axis) {
      in[0].value = masked(in[0], -kInfinity);
      return true;
    }
    if (const auto* reduce = node.get_if<Reduce>(); reduce != nullptr && contains(reduce->axes, in[0].axis)) {
      in[0] = {masked(in[0], neutral_for(reduce->kind))};
      return true;
    }
    if (const auto* sum = node.get_if<CumSum>()) return !sum->reverse;
    const auto* matmul = node.get_if<MatMul>();
    if (matmul == nullptr || in[0].axis != in[0].value->rank() - (matmul->transpose_a ? 2 : 1)) return false;
    if (in[1].axis != kNoAxis && in[1].axis != in[1].value->rank() - (matmul->transpose_b ? 1 : 2)) return false;
    const Node* softmax = in[0].value->producer_if<Softmax>();
    const bool has_zeros =
        softmax != nullptr && softmax->as<Softmax>().axis == in[0].axis && !softmax->as<Softmax>().logarithm;
    in[0] = {has_zeros ? in[0].value : masked(in[0], 0)};
    in[1].axis = kNoAxis;
    return true;
  }

  void add_plain(const Node& node, std::vector<Twin> in) {
    if (!node.bodies().empty() || node.is<ShapeOf>()) unsupported("it cannot be followed there");
    pick_among_held(node, in);
    const bool is_masked = mask_operands(node, in);
    Values operands;
    Ints axes;
    for (const Twin& twin : in) {
      operands.push_back(twin.value);
      axes.push_back(twin.axis);
    }
    std::vector<Type> storages;
    for (const Value* result : node.results()) storages.push_back(result->type());
    const Values results = b_.add_many_as(storages, node.attributes().substitute(when_full_), operands);

    int64_t axis = is_masked ? axes[0] : kNoAxis;
    if (!is_masked && std::ranges::any_of(axes, [](int64_t one) { return one != kNoAxis; })) {
      const Passage passage = passage_through(*results[0]->producer(), axes);
      // A mask that was given the capacity for its length lines up too.
      if (!node.traits().elementwise && (passage.kind != Passage::Kind::Apart || passage.spread != 1)) {
        unsupported("it mixes the cache's items");
      }
      axis = passage.axis;
    }
    for (size_t i = 0; i < results.size(); ++i) {
      results[i]->set_name(node.result(i)->name());
      twins_[node.result(i)->id()] = {results[i], cache_axis(node.result(i)->shape(), axis)};
    }
  }

  // A broadcast may bring the cache's length in anew.
  int64_t cache_axis(const Shape& shape, int64_t followed) const {
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].is_number() || axis == followed) continue;
      if (followed != kNoAxis || !is_total(shape[axis])) unsupported("its result is {}", to_string(shape));
      followed = axis;
    }
    return followed;
  }

  const Graph& source_;
  Builder b_;
  int64_t capacity_;
  int64_t growth_ = 0;
  // The symbols for the caches' length, with what it is before the last run that fits.
  DimBindings when_full_;
  std::vector<Twin> twins_;
  Value* held_ = nullptr;
  Value* total_ = nullptr;
};

}  // namespace

std::shared_ptr<Graph> with_capacity(const Graph& graph, const std::vector<StatePair>& pairs, int64_t capacity) {
  auto result = std::make_shared<Graph>();
  CapacityBuilder builder(graph, *result, capacity);
  for (const StatePair& pair : pairs) builder.add_cache(pair);
  builder.build();
  result->remove_dead_nodes();
  return result;
}

}  // namespace sprat::stream
