// Elementwise operators and reductions.

#include <cctype>
#include <numbers>

#include "formats/onnx/write/node_writers.h"
#include "ir/axes.h"
#include "ops/build.h"

namespace sprat::onnx {

Name floor_quotient(Emitter& e, const Names& operands) {
  return e.op("Div", {e.op("Sub", {operands[0], e.op("Mod", operands)}), operands[1]});
}

namespace {

// Most of the IR's names are ONNX's in another case: "hard_swish" is "HardSwish".
std::string in_camel_case(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_') result += i == 0 || name[i - 1] == '_' ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return result;
}

Name write_unary(const Site& s, const Unary& unary) {
  Emitter& e = s.e;
  const Name x = s.name(0);
  const auto number = [&](double value) { return e.scalar(s.element(), value); };
  switch (unary.kind) {
    case UnaryKind::Trunc: return e.op("Mul", {e.op("Sign", {x}), e.op("Floor", {e.op("Abs", {x})})});
    case UnaryKind::Square: return e.op("Mul", {x, x});
    case UnaryKind::Rsqrt: return e.op("Reciprocal", {e.op("Sqrt", {x})});
    case UnaryKind::Expm1:  // this form does not cancel near zero
      return e.op("Mul", {e.op("Tanh", {e.op("Mul", {x, number(0.5)})}), e.op("Add", {e.op("Exp", {x}), number(1)})});
    case UnaryKind::Log1p: return e.op("Log", {e.op("Add", {x, number(1)})});
    case UnaryKind::Silu: return e.op("Mul", {x, e.op("Sigmoid", {x})});
    case UnaryKind::Gelu:
    case UnaryKind::GeluTanh:
      e.writing().require_opset(20);
      return e.op("Gelu", {x}, {{"approximate", unary.kind == UnaryKind::Gelu ? "none" : "tanh"}});
    case UnaryKind::HardSigmoid: return e.op("HardSigmoid", {x}, {{"alpha", unary.alpha}, {"beta", unary.beta}});
    case UnaryKind::LeakyRelu: return e.op("LeakyRelu", {x}, {{"alpha", unary.alpha}});
    case UnaryKind::Elu: return e.op("Elu", {x}, {{"alpha", unary.alpha}});
    case UnaryKind::Not: return e.op(s.element() == ElementType::Bool ? "Not" : "BitwiseNot", {x});
    case UnaryKind::IsNan: return e.op("IsNaN", {e.cast(x, s.element(), ElementType::F32)});
    case UnaryKind::IsInf: return e.op("IsInf", {e.cast(x, s.element(), ElementType::F32)});
    default: return e.op(in_camel_case(s.node.op_name()), {x});
  }
}

Name float_floor_mod(Emitter& e, const Names& in, const Name& zero) {
  const Name rest = e.op("Mod", in, {{"fmod", 1}});
  const Name signs_differ = e.op("Less", {e.op("Mul", {e.op("Sign", {rest}), in[1]}), zero});
  return e.op("Where", {signs_differ, e.op("Add", {rest, in[1]}), rest});
}

Name angle_of(Emitter& e, const Name& y, const Name& x, ElementType element) {
  const Name zero = e.scalar(element, 0);
  const Name slope = e.op("Where", {e.op("Equal", {y, zero}), zero, e.op("Div", {y, x})});
  const Name angle = e.op("Atan", {slope});
  const Name half_turn = e.op(
      "Where", {e.op("Less", {y, zero}), e.scalar(element, -std::numbers::pi), e.scalar(element, std::numbers::pi)});
  return e.op("Where", {e.op("Less", {x, zero}), e.op("Add", {angle, half_turn}), angle});
}

// BitShift is for unsigned integers.
Name shifted(const Site& s, bool left) {
  Emitter& e = s.e;
  if (lowest_of(s.element()) == 0) return e.op("BitShift", s.names(), {{"direction", left ? "LEFT" : "RIGHT"}});
  const Name count = e.cast(s.name(1), s.element(), ElementType::U64);
  const Name power = e.op("BitShift", {e.scalar(ElementType::U64, 1), count}, {{"direction", "LEFT"}});
  const Names wide = {e.cast(s.name(0), s.element(), ElementType::I64),
                      e.cast(power, ElementType::U64, ElementType::I64)};
  return e.cast(left ? e.op("Mul", wide) : floor_quotient(e, wide), ElementType::I64, s.element());
}

// ONNX orders no bools, and its runtimes compute little on 8- and 16-bit integers.
ElementType working_type(ElementType element) {
  return !is_float(element) && size_of(element) < 4 ? ElementType::I32 : element;
}

Name compute_binary(const Site& s, BinaryKind kind, const Names& in, ElementType element) {
  Emitter& e = s.e;
  switch (kind) {
    case BinaryKind::FloorDiv: return is_float(element) ? e.op("Floor", {e.op("Div", in)}) : floor_quotient(e, in);
    case BinaryKind::FloorMod:
      return is_float(element) ? float_floor_mod(e, in, e.scalar(element, 0)) : e.op("Mod", in);
    case BinaryKind::Remainder: return e.op("Mod", in, {{"fmod", 1}});
    case BinaryKind::Atan2: return angle_of(e, in[0], in[1], element);
    case BinaryKind::Maximum: return e.op("Max", in);
    case BinaryKind::Minimum: return e.op("Min", in);
    case BinaryKind::SquaredDifference: return e.op("Mul", Names(2, e.op("Sub", in)));
    case BinaryKind::Prelu:
      if (is_float(element) && s.input(0)->shape() == s.node.result()->shape()) return e.op("PRelu", in);
      return e.op("Where", {e.op("Less", {in[0], e.scalar(element, 0)}), e.op("Mul", in), in[0]});
    case BinaryKind::NotEqual: return e.op("Not", {e.op("Equal", in)});
    case BinaryKind::LessEqual: return e.op("LessOrEqual", in);
    case BinaryKind::GreaterEqual: return e.op("GreaterOrEqual", in);
    default: return e.op(in_camel_case(s.node.op_name()), in);
  }
}

Name write_binary(const Site& s, const Binary& binary) {
  const BinaryKind kind = binary.kind;
  if (kind == BinaryKind::ShiftLeft || kind == BinaryKind::ShiftRight) return shifted(s, kind == BinaryKind::ShiftLeft);
  if (kind == BinaryKind::And || kind == BinaryKind::Or || kind == BinaryKind::Xor) {
    return s.e.op((s.element() == ElementType::Bool ? "" : "Bitwise") + in_camel_case(s.node.op_name()), s.names());
  }
  const ElementType working = working_type(s.element());
  const Name result = compute_binary(
      s, kind, {s.e.cast(s.name(0), s.element(), working), s.e.cast(s.name(1), s.element(), working)}, working);
  return is_comparison(kind) ? result : s.e.cast(result, working, s.element());
}

// Its range is an activation like any other.
Name write_clamp(const Site& s, const Clamp& /*clamp*/) { return s.name(0); }

Name write_select(const Site& s, const Select& /*select*/) {
  const ElementType element = s.input(1)->type().element;
  const ElementType working = working_type(element);
  const Name result =
      s.e.op("Where", {s.name(0), s.e.cast(s.name(1), element, working), s.e.cast(s.name(2), element, working)});
  return s.e.cast(result, working, element);
}

Name working_input(const Site& s) { return s.e.cast(s.name(0), s.element(), working_type(s.element())); }
Name from_working_type(const Site& s, const Name& x) { return s.e.cast(x, working_type(s.element()), s.element()); }

Name write_reduce(const Site& s, const Reduce& reduce) {
  constexpr std::string_view kNames[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax",
                                         "ReduceMin", "ReduceMax",  "ReduceMin"};
  if (reduce.axes.empty()) return s.name(0);
  const Name result = s.e.op(kNames[static_cast<size_t>(reduce.kind)], {working_input(s), s.e.ints(reduce.axes)});
  // The maximum of no elements is below zero.
  if (s.element() == ElementType::Bool) return s.e.op("Greater", {result, s.e.scalar(ElementType::I32, 0)});
  return from_working_type(s, result);
}

Name write_arg_reduce(const Site& s, const ArgReduce& arg) {
  const Name index = s.e.op(arg.kind == ArgKind::Max ? "ArgMax" : "ArgMin", {working_input(s)}, {{"axis", arg.axis}});
  return s.e.cast(index, ElementType::I64, arg.index_type);
}

Name write_cum_sum(const Site& s, const CumSum& sum) {
  return from_working_type(s, s.e.op("CumSum", {working_input(s), s.e.constant(Tensor::of<int64_t>({}, {sum.axis}))},
                                     {{"exclusive", sum.exclusive}, {"reverse", sum.reverse}}));
}

Names write_top_k(const Site& s, const TopK& top) {
  const Names best =
      s.e.op("TopK", {working_input(s), s.e.ints({top.count})}, {{"axis", top.axis}, {"largest", top.largest}}, 2);
  return {from_working_type(s, best[0]), s.e.cast(best[1], ElementType::I64, top.index_type)};
}

Name write_softmax(const Site& s, const Softmax& softmax) {
  const Name x = softmax.beta == 1 ? s.name(0) : s.e.op("Mul", {s.name(0), s.e.scalar(s.element(), softmax.beta)});
  return s.e.op(softmax.logarithm ? "LogSoftmax" : "Softmax", {x}, {{"axis", softmax.axis}});
}

Names write_normalize(const Site& s, const Normalize& norm) {
  const Type& type = s.input(0)->type();
  const int64_t first = type.rank() - std::ssize(norm.axes);
  const Shape last(type.shape.begin() + first, type.shape.end());
  if (norm.kind != NormKind::Standardize || last.empty() || norm.axes[0] != first || !all_numbers(last)) {
    return write_decomposed(s, norm);
  }
  return {s.e.op("LayerNormalization", {s.name(0), s.e.name(build::filled(s.e.b, type.with_shape(last), 1))},
                 {{"axis", first}, {"epsilon", norm.epsilon}})};
}

}  // namespace

NodeWriters arithmetic_writers() {
  return {write_unary,      write_binary,  write_clamp, write_select,  write_reduce,
          write_arg_reduce, write_cum_sum, write_top_k, write_softmax, write_normalize};
}

}  // namespace sprat::onnx
