#include <algorithm>

#include "ops/build.h"
#include "ops/movement.h"
#include "passes/match.h"
#include "passes/pass.h"
#include "passes/simplify/axis_selection.h"

namespace sprat {
namespace {

// Flattening a long chain without a limit would take quadratic time.
constexpr size_t kMostConcatInputs = 64;

bool is_plain_concat(const Node* node) { return node != nullptr && node->is<Concat>() && !node->as<Concat>().rescales; }

// concat(concat(a, b), empty, c)  ->  concat(a, b, c)
bool flatten_concat(Node& node, Rewriter& rewriter) {
  if (!is_plain_concat(&node)) return false;
  const int64_t axis = node.as<Concat>().axis;
  Values parts;
  size_t count = node.inputs().size();
  for (Value* input : node.inputs()) {
    const Node* inner = sole_producer(input);
    if (is_plain_concat(inner) && inner->as<Concat>().axis == axis &&
        count + inner->inputs().size() <= kMostConcatInputs) {
      parts.insert(parts.end(), inner->inputs().begin(), inner->inputs().end());
      count += inner->inputs().size() - 1;
    } else if (input->shape()[axis] != 0) {
      parts.push_back(input);
    }
  }
  if (parts.empty() || parts == node.inputs()) return false;
  rewriter.replace(node, build::concat(rewriter, parts, axis));
  return true;
}

// concat(a, all the results of split(x), b)  ->  concat(a, x, b)
bool cancel_split_before_concat(Node& node, Rewriter& rewriter) {
  if (!is_plain_concat(&node)) return false;
  const int64_t axis = node.as<Concat>().axis;
  Values parts;
  for (auto input = node.inputs().begin(); input != node.inputs().end();) {
    const Node* split = (*input)->producer_if<Split>();
    const bool is_whole =
        split != nullptr && split->as<Split>().axis == axis &&
        std::ranges::mismatch(split->results(), std::span(input, node.inputs().end())).in1 == split->results().end();
    parts.push_back(is_whole ? split->input(0) : *input);
    input += is_whole ? std::ssize(split->results()) : 1;
  }
  if (parts == node.inputs()) return false;
  rewriter.replace(node, build::concat(rewriter, parts, axis));
  return true;
}

// The inputs of a concatenation that make up exactly that run of it, or none.
Values parts_within(const Node& concat, const Dim& start, const Dim& size) {
  const int64_t axis = concat.as<Concat>().axis;
  Values parts;
  Dim offset = 0;
  for (Value* input : concat.inputs()) {
    if (!parts.empty() || offset == start) parts.push_back(input);
    offset = offset + input->shape()[axis];
    if (offset.is_unknown()) break;
    if (!parts.empty() && offset == start + size) return parts;
  }
  return {};
}

// split(concat(a, b, c))  ->  a, concat(b, c), where it cuts at the seams
bool cancel_concat_before_split(Node& node, Rewriter& rewriter) {
  const Node* concat = node.is<Split>() ? node.input(0)->producer() : nullptr;
  if (!is_plain_concat(concat) || concat->as<Concat>().axis != node.as<Split>().axis) return false;
  Values results;
  Dim offset = 0;
  for (const Dim& size : node.as<Split>().sizes) {
    const Values parts = parts_within(*concat, offset, size);
    if (parts.empty()) return false;
    results.push_back(build::concat(rewriter, parts, node.as<Split>().axis));
    offset = offset + size;
  }
  rewriter.replace(node, results);
  return true;
}

// slice(concat(a, b))  ->  slice(b), where it reads only b
bool slice_from_one_part(Node& node, Rewriter& rewriter) {
  const Node* concat = node.is<Slice>() ? node.input(0)->producer() : nullptr;
  if (!is_plain_concat(concat)) return false;
  const int64_t axis = concat->as<Concat>().axis;
  Slice slice = node.as<Slice>();
  if (!slice.starts[axis].is_number() || !slice.sizes[axis].is_number() || slice.sizes[axis] == 0) return false;
  int64_t first = slice.starts[axis].number();
  const int64_t span = (slice.sizes[axis].number() - 1) * slice.steps[axis];
  for (Value* part : concat->inputs()) {
    if (!part->shape()[axis].is_number()) return false;
    const int64_t size = part->type().size(axis);
    if (first < size) {
      if (first + span < 0 || first + span >= size) return false;
      slice.starts[axis] = first;
      rewriter.replace(node, slice, {part});
      return true;
    }
    first -= size;
  }
  return false;
}

// slice(concat(a, b, c))  ->  concat(a, b), where it cuts at the seams
bool slice_whole_parts(Node& node, Rewriter& rewriter) {
  const Node* concat = node.is<Slice>() ? node.input(0)->producer() : nullptr;
  const auto run = is_plain_concat(concat) ? as_axis_run(node) : std::nullopt;
  if (!run || run->axis != concat->as<Concat>().axis) return false;
  const Values parts = parts_within(*concat, run->start, run->size);
  if (!parts.empty()) rewriter.replace(node, build::concat(rewriter, parts, run->axis));
  return !parts.empty();
}

// A split of which one result is used is a slice.
bool slice_in_place_of_split(Node& node, Rewriter& rewriter) {
  const auto is_used = [](const Value* result) { return !result->uses().empty(); };
  if (!node.is<Split>() || std::ranges::count_if(node.results(), is_used) != 1) return false;
  const auto& split = node.as<Split>();
  if (!all_numbers(split.sizes)) return false;
  const size_t used = std::ranges::find_if(node.results(), is_used) - node.results().begin();
  Dim start = 0;
  for (size_t i = 0; i < used; ++i) start = start + split.sizes[i];
  Values results(node.results().size());
  results[used] = build::slice(rewriter, node.input(0), split.axis, start, split.sizes[used]);
  rewriter.replace(node, results);
  return true;
}

}  // namespace

extern const Pass kMergeConcats = {
    .name = "merge-concats",
    .summary = "Joins nested concatenations, and cancels them against splits and slices.",
    .groups = {Group::Simplify},
    .rules = {flatten_concat, cancel_split_before_concat, cancel_concat_before_split, slice_from_one_part,
              slice_whole_parts, slice_in_place_of_split},
};

}  // namespace sprat
