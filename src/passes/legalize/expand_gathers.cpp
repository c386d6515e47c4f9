// Every gather becomes the plain kind, with indices that count from the start. Where the target would rather not have
// even that, constant indices become slices.

#include <algorithm>

#include "ops/dynamic.h"
#include "ops/indexing.h"
#include "passes/legalize/places.h"
#include "passes/legalize/remedy.h"

namespace sprat::legalize {
namespace {

constexpr size_t kMostSlices = 64;

Values unwrap_indices(const Site& site) {
  const auto& gather = site.node.as<Gather>();
  const Dim size = site.x()->shape()[gather.axis];
  Value* indices = from_the_start(site.b, site.node.input(1), size, !size.is_unknown());
  if (size.is_unknown()) {
    Value* actual = build::take(site.b, site.b.add(ShapeOf{ElementType::I32}, {site.x()}), 0, gather.axis);
    indices = build::sub(site.b, indices, build::mul(site.b, build::clamp(site.b, indices, -1, 0), actual));
  }
  return rebuilt(site, Gather{gather.axis, gather.batch_axes}, {site.x(), indices});
}

Values gather_elements_as_rows(const Site& site) {
  const auto& gather = site.node.as<GatherElements>();
  Value* rows = element_rows(site.b, site.x(), site.node.input(1), gather.axis, gather.wraps);
  return {build::gather(site.b, build::reshape(site.b, site.x(), {product(site.x()->shape())}), rows, 0)};
}

Values gather_tuples_as_rows(const Site& site) {
  const auto& gather = site.node.as<GatherNd>();
  Value* indices = site.node.input(1);
  const Shape& shape = site.x()->shape();
  const int64_t indexed = gather.batch_axes + indices->type().size(indices->rank() - 1);
  Shape matrix(shape.begin() + indexed, shape.end());
  matrix.insert(matrix.begin(), product(std::span(shape).first(indexed)));
  Value* rows = tuple_rows(site.b, site.x(), indices, gather.batch_axes, gather.wraps);
  return {build::gather(site.b, build::reshape(site.b, site.x(), matrix), rows, 0)};
}

struct IndexRun {
  int64_t start;
  int64_t count;
  int64_t step;
};

std::vector<IndexRun> runs_of(const Ints& indices) {
  std::vector<IndexRun> runs;
  for (const int64_t index : indices) {
    IndexRun* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->count == 1 && index > last->start) last->step = index - last->start;
    if (last != nullptr && index == last->start + last->count * last->step) {
      ++last->count;
    } else {
      runs.push_back({index, 1, 1});
    }
  }
  return runs;
}

Values gather_as_slices(const Site& site) {
  const int64_t axis = site.node.as<Gather>().axis;
  Values parts;
  for (const IndexRun& run : runs_of(site.node.input(1)->constant()->to_ints())) {
    parts.push_back(build::slice(site.b, site.x(), axis, run.start, run.count, run.step));
  }
  return {build::reshape(site.b, build::concat(site.b, parts, axis), site.result().shape)};
}

bool is_few_slices(const Node& node) {
  const auto& gather = node.as<Gather>();
  const Tensor* constant = node.input(1)->constant();
  const Dim& size = node.input(0)->shape()[gather.axis];
  if (constant == nullptr || constant->element_count() == 0 || gather.batch_axes != 0 || !size.is_number())
    return false;
  const Ints indices = constant->to_ints();
  const auto [lowest, highest] = std::ranges::minmax(indices);
  return lowest >= 0 && highest < size.number() && runs_of(indices).size() <= kMostSlices;
}

Remedy diagnose_gather(const Node& node, const Target& target) {
  if (node.is<GatherElements>()) return gather_elements_as_rows;
  if (const auto* gather = node.get_if<GatherNd>()) {
    return gather->wraps || gather->batch_axes != 0 || lacks_kernel(node, target) ? gather_tuples_as_rows : nullptr;
  }
  if (!node.is<Gather>()) return nullptr;
  if (node.as<Gather>().wraps) return unwrap_indices;
  // A float graph for an NPU is yet to be quantized.
  const bool is_missing = lacks_kernel(node, target) || !has_kernel(target, "gather", Number::F32);
  return is_missing && is_few_slices(node) ? gather_as_slices : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandGathers = legalizing_pass<diagnose_gather>(
    "expand-gathers", "Turns gathers into the plain kind, and constant ones into slices where the target has none.");

}  // namespace sprat::legalize
