#pragma once

// Sprat's C++ API. Commands and options have the names that they have on the command line.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace sprat::api {

class Error : public std::runtime_error {
 public:
  // The numbers are the program's exit codes.
  enum class Kind : uint8_t {
    CheckFailed = 1,
    Usage = 2,
    Malformed = 3,
    Unsupported = 4,
    Internal = 70,
    Interrupted = 130,
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

class Node;

// A tensor in the graph. Values and nodes are handles, valid during one call of a rule.
class Value {
 public:
  std::string name() const;
  // "f32", "i8", ...
  std::string element_type() const;
  // An open size is -1.
  std::vector<int64_t> shape() const;
  // The real values, if it is a constant.
  std::optional<std::vector<float>> constant() const;
  std::optional<Node> producer() const;
  // Being an output of the graph counts as a use.
  size_t use_count() const;

 private:
  friend struct Handles;
  void* value_ = nullptr;
};

class Node {
 public:
  // As in `sprat list operators`.
  std::string op() const;
  // A field as a trace shows it, such as "[2,2]" for "stride". Nothing if the operator has no such field.
  std::optional<std::string> attribute(std::string_view name) const;
  // Nothing for an optional input that is absent.
  std::optional<Value> input(size_t index) const;
  std::vector<Value> results() const;

 private:
  friend struct Handles;
  void* node_ = nullptr;
};

class Editor {
 public:
  // Adds an operator with one result. Fields that `attributes` leaves out have their defaults.
  Value add(std::string_view op, const std::vector<Value>& inputs,
            const std::map<std::string, std::string>& attributes = {});
  Value constant(const std::vector<int64_t>& shape, const std::vector<float>& values);
  // The new results must have the types of the node's own. What is left unused is removed.
  void replace(Node node, const std::vector<Value>& results);

 private:
  friend struct Handles;
  void* rewriter_ = nullptr;
};

// It runs once the built-in passes have settled, and before quantizing; they then run again. Like them, it shows in
// traces and must keep the model's answers.
struct Pass {
  std::string name;
  // Tried on every node until it matches nowhere. It returns whether it replaced something.
  std::function<bool(Node, Editor&)> rule;
};

// By name, without dashes: {{"quantize", "int8"}, {"no-check", ""}}. Repeat a name to give it several values.
using Options = std::multimap<std::string, std::string>;

struct Hooks {
  std::function<void(bool is_warning, const std::string& text)> on_note;
  // Asked from the calling thread during long work. A yes ends the job with Kind::Interrupted, and writes nothing.
  std::function<bool()> should_stop;
};

// What the command prints, without and with --json.
struct Result {
  std::string text;
  std::string json;
};

// These throw Error, and may be called from several threads at once.
Result convert(const std::string& source, const std::string& output, Options options = {},
               const std::vector<Pass>& passes = {}, const Hooks& hooks = {});
// Any command: run_command("compare", {"a.onnx", "b.tflite"}, {{"data", "samples.npz"}}).
Result run_command(std::string_view command, const std::vector<std::string>& operands, const Options& options = {},
                   const Hooks& hooks = {});

}  // namespace sprat::api
#pragma GCC visibility pop
