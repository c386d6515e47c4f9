#include "passes/fuse/mask_flags.h"

#include <cmath>

#include "ops/movement.h"
#include "passes/match.h"

namespace sprat {
namespace {

class VisibleParts {
 public:
  explicit VisibleParts(Builder& builder) : b_(builder) {}

  Value* of(const Value* mask) {
    if (--steps_left_ < 0 || !is_f32(mask)) return nullptr;
    if (mask->constant() != nullptr) return of_constant(*mask->constant());
    const Node* node = mask->producer();
    if (node == nullptr) return nullptr;
    if (node->is<Select>()) return of_choice(*node);
    if (is_binary(node, BinaryKind::Add)) {
      Value* first = of(node->input(0));
      Value* second = of(node->input(1));
      return first != nullptr && second != nullptr ? b_.add(Binary{BinaryKind::And}, {first, second}) : nullptr;
    }
    const bool is_view = node->is<Reshape>() || node->is<Transpose>() || node->is<Broadcast>() || node->is<Slice>();
    Value* flags = is_view ? of(node->input(0)) : nullptr;
    return flags != nullptr ? b_.add(node->attributes(), with_first_input(*node, flags)) : nullptr;
  }

 private:
  Value* of_constant(const Tensor& mask) {
    // Larger numbers could add up to infinity.
    constexpr float kLargest = 1e30F;
    Ints flags;
    for (const float value : mask.values<float>()) {
      if (value != -kInfinity && !(std::abs(value) <= kLargest)) return nullptr;
      flags.push_back(value != -kInfinity ? 1 : 0);
    }
    return b_.constant(Tensor::from_ints(mask.type().with_element(ElementType::Bool), flags));
  }

  Value* of_choice(const Node& choice) {
    Value* condition = choice.input(0);
    Value* chosen = of(choice.input(1));
    Value* other = of(choice.input(2));
    if (chosen == nullptr || other == nullptr) return nullptr;
    const std::optional<double> if_true = uniform_value(chosen), if_false = uniform_value(other);
    if (!if_true || !if_false || if_true == if_false || condition->shape() != choice.result()->shape())
      return b_.add(Select{}, {condition, chosen, other});
    return *if_true != 0 ? condition : b_.add(Unary{UnaryKind::Not}, {condition});
  }

  Builder& b_;
  int steps_left_ = 32;
};

}  // namespace

Value* visible_parts_of(Builder& builder, const Value* mask) { return VisibleParts(builder).of(mask); }

}  // namespace sprat
