#include "passes/layout/views.h"

#include "ir/axes.h"
#include "ops/movement.h"

namespace sprat {

View view_behind(Value* value) {
  View view = {value, axis_range(0, value->rank())};
  while (const Node* transpose = view.root->producer_if<Transpose>()) {
    view = {transpose->input(0), compose(transpose->as<Transpose>().order, view.order)};
  }
  return view;
}

std::vector<Terminal> terminals_of(Value& root) {
  std::vector<Terminal> terminals = {{root.producer(), true, root.result_index(), axis_range(0, root.rank())}};
  std::vector<std::pair<const Value*, Ints>> views = {{&root, terminals[0].order}};
  while (!views.empty()) {
    const auto [value, order] = std::move(views.back());
    views.pop_back();
    for (const Use& use : value->uses()) {
      if (const auto* transpose = use.user->get_if<Transpose>()) {
        views.emplace_back(use.user->result(), compose(order, transpose->order));
      } else {
        terminals.push_back({use.user, false, use.index, order});
      }
    }
  }
  return terminals;
}

Value* transposed_view(Builder& builder, Value* value, const Ints& order) {
  const View view = view_behind(value);
  const Ints wanted = compose(view.order, order);
  if (is_identity(wanted)) return view.root;
  for (const Use& use : view.root->uses()) {
    if (use.user->is<Transpose>() && use.user->as<Transpose>().order == wanted) return use.user->result();
  }
  return builder.add(Transpose{wanted}, {view.root});
}

}  // namespace sprat
