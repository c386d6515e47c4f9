// Converts a model with one more pass.

#include <sprat/sprat.h>

#include <iostream>

namespace {

using sprat::api::Editor;
using sprat::api::Node;
using sprat::api::Value;

// x, if the value is exp(x) and nothing else reads it.
std::optional<Value> exponent_of(Value value) {
  const std::optional<Node> producer = value.producer();
  return producer && producer->op() == "exp" && value.use_count() == 1 ? producer->input(0) : std::nullopt;
}

// exp(a) * exp(b)  ->  exp(a + b)
bool merge_exponentials(Node node, Editor& editor) {
  if (node.op() != "mul" || node.results()[0].element_type() != "f32") return false;
  const std::optional<Value> a = exponent_of(*node.input(0)), b = exponent_of(*node.input(1));
  if (!a || !b) return false;

  // A ReLU may have been fused into the product.
  const Value merged = editor.add("exp", {editor.add("add", {*a, *b})});
  editor.replace(node, {editor.add("clamp", {merged}, {{"range", *node.attribute("activation")}})});
  return true;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) {
    std::cerr << "usage: custom_pass MODEL OUTPUT\n";
    return 2;
  }
  try {
    std::cout << sprat::api::convert(words[1], words[2], {}, {{"merge-exponentials", merge_exponentials}}).text;
  } catch (const sprat::api::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
