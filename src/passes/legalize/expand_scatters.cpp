// TFLite's one scatter adds updates to zeros. Rows that are replaced are gathered instead, and other modes take a loop.

#include "compose/positions.h"
#include "compose/scan.h"
#include "ops/indexing.h"
#include "passes/legalize/places.h"
#include "passes/legalize/remedy.h"
#include "passes/legalize/term.h"

namespace sprat::legalize {
namespace {

// Finding the last update of each row compares every pair of updates.
constexpr int64_t kMostUpdatesCompared = 1024;
constexpr int64_t kMostRowsListed = 1 << 16;

struct RowScatter {
  Value* matrix;   // [N, R]
  Value* rows;     // i32 [K]
  Value* updates;  // [K, R]
  ScatterMode mode;

  const Dim& row_count() const { return matrix->shape()[0]; }
  const Dim& update_count() const { return rows->shape()[0]; }
};

RowScatter as_row_scatter(const Site& site) {
  Builder& b = site.b;
  Value* indices = site.node.input(1);
  const std::span<const Dim> shape = site.x()->shape();
  const auto* elements = site.node.get_if<ScatterElements>();
  const size_t indexed = elements != nullptr ? shape.size() : indices->type().size(indices->rank() - 1);
  Value* rows = elements != nullptr ? element_rows(b, site.x(), indices, elements->axis, elements->wraps)
                                    : tuple_rows(b, site.x(), indices, 0, site.node.as<ScatterNd>().wraps);
  const Dim width = product(shape.subspan(indexed));
  return {build::reshape(b, site.x(), {product(shape.first(indexed)), width}), build::reshape(b, rows, {-1}),
          build::reshape(b, site.node.input(2), {-1, width}),
          elements != nullptr ? elements->mode : site.node.as<ScatterNd>().mode};
}

Value* summed_into_zeros(Builder& b, const Shape& shape, Value* rows, Value* updates) {
  Value* zeros = build::filled(b, updates->type().with_shape(shape), 0);
  return b.add(ScatterNd{ScatterMode::Add}, {zeros, build::unsqueeze(b, rows, {1}), updates});
}

// For each row of the result, its place among the old rows and then the updates.
Value* listed_sources(Builder& b, const RowScatter& scatter) {
  const int64_t count = scatter.row_count().number();
  Ints sources = axis_range(0, count);
  int64_t update = count;
  for (const int64_t row : scatter.rows->constant()->to_ints()) {
    if (row < 0 || row >= count) malformed("an index is out of range");
    sources[row] = update++;
  }
  return build::ints(b, sources, ElementType::I32);
}

Value* computed_sources(Builder& b, const RowScatter& scatter) {
  const Term rows{b, scatter.rows};
  const Term places = Term{b, build::iota(b, scatter.update_count(), ElementType::I32)} +
                      Term{b, build::dims(b, {scatter.row_count()}, ElementType::I32, true)};
  const Term same_row = Term{b, build::unsqueeze(b, scatter.rows, {1})}(BinaryKind::Equal, rows);
  const Term last{b, build::reduce(b, ReduceKind::Max, where(same_row, places, places.number(0)).value, {1}, false)};
  const Term moves = where(last(BinaryKind::Equal, places), places - rows, places.number(0));
  return build::add(b, build::iota(b, scatter.row_count(), ElementType::I32),
                    summed_into_zeros(b, {scatter.row_count()}, scatter.rows, moves.value));
}

Value* row_by_row(Builder& b, const RowScatter& scatter) {
  if (scatter.update_count().is_unknown()) unsupported("the number of its updates depends on the data");
  const auto step = [&](Builder& inside, Value* index, const Values& state, const Values& fixed) {
    constexpr BinaryKind kCombine[] = {BinaryKind::Add, BinaryKind::Mul, BinaryKind::Maximum, BinaryKind::Minimum};
    Value* which = build::reshape(inside, index, {1});
    Value* row = build::gather(inside, fixed[0], which, 0);
    Value* update = build::gather(inside, fixed[1], which, 0);
    if (scatter.mode != ScatterMode::Replace) {
      update = build::binary(inside, kCombine[static_cast<int>(scatter.mode) - 1],
                             build::gather(inside, state[0], row, 0), update);
    }
    Value* starts = build::mul(inside, row, build::ints(inside, {1, 0}, ElementType::I32));
    return Values{inside.add(UpdateSlice{}, {state[0], update, starts})};
  };
  return build::counted_loop(b, scatter.update_count(), {scatter.matrix}, {scatter.rows, scatter.updates}, step)[0];
}

Value* scattered_rows(const Site& site, const RowScatter& scatter) {
  Builder& b = site.b;
  const auto is_within = [](const Dim& count, int64_t most) { return count.is_number() && count.number() <= most; };
  if (scatter.mode == ScatterMode::Add && can_run(site.target, "scatter_nd", number_of(site.node))) {
    return build::add(b, scatter.matrix, summed_into_zeros(b, scatter.matrix->shape(), scatter.rows, scatter.updates));
  }
  const bool is_listed = scatter.rows->constant() != nullptr && is_within(scatter.row_count(), kMostRowsListed);
  const bool is_computed =
      can_run(site.target, "scatter_nd", Number::I32) && is_within(scatter.update_count(), kMostUpdatesCompared);
  if (scatter.mode != ScatterMode::Replace || (!is_listed && !is_computed)) return row_by_row(b, scatter);
  Value* sources = is_listed ? listed_sources(b, scatter) : computed_sources(b, scatter);
  return build::gather(b, build::concat(b, {scatter.matrix, scatter.updates}, 0), sources, 0);
}

Values scatter_as_rows(const Site& site) {
  if (product(site.node.input(2)->shape()) == 0) return {site.x()};
  return {build::reshape(site.b, scattered_rows(site, as_row_scatter(site)), site.result().shape)};
}

Remedy diagnose_scatter(const Node& node, const Target& target) {
  const bool is_builtin = node.is<ScatterNd>() && is_builtin_scatter(node) && can_run(target, node);
  return (node.is<ScatterNd>() && !is_builtin) || node.is<ScatterElements>() ? scatter_as_rows : nullptr;
}

}  // namespace

extern const LegalizingPass kExpandScatters =
    legalizing_pass<diagnose_scatter>("expand-scatters", "Turns scatters into sums into zeros, gathers or loops.");

}  // namespace sprat::legalize
