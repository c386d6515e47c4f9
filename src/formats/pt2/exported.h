#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// What the JSON files of an archive say, as plain structs.

namespace sprat::pt2 {

struct ExportedGraph;

struct RecordedSize {
  // SymPy text, or empty for a fixed size.
  std::string expression;
  // The size for the example inputs. One that depends on the data has none.
  std::optional<int64_t> example;
};

struct RecordedTensor {
  int64_t type_code = 0;
  std::vector<RecordedSize> sizes;
  std::vector<RecordedSize> strides;
  RecordedSize offset;
  bool is_sparse = false;

  bool is_complex() const;
  // Of each part, if it is complex. Throws Unsupported for types that Sprat lacks.
  ElementType element() const;
};

struct ExportedArgument {
  // Tensor and Scalar are named results of other nodes. A Scalar is a Python number that is not fixed.
  enum class Kind : uint8_t { None, Tensor, Scalar, Integer, Real, Flag, Text, List, Graph, Other };

  Kind kind = Kind::None;
  std::string text;
  int64_t integer = 0;
  double real = 0;
  // For a Scalar: I64, F32 or Bool.
  ElementType element = ElementType::I64;
  std::vector<ExportedArgument> items;
  std::shared_ptr<const ExportedGraph> graph;

  bool is_named() const { return kind == Kind::Tensor || kind == Kind::Scalar; }
};

struct ExportedNode {
  // The operation has no overload: "aten.add", "higher_order.cond", "_operator.mul".
  Origin origin;
  // Those at their defaults are left out.
  std::vector<std::pair<std::string, ExportedArgument>> arguments;
  // With lists flattened.
  std::vector<ExportedArgument> results;
};

struct ExportedGraph {
  std::vector<ExportedArgument> inputs;
  std::vector<ExportedArgument> outputs;
  std::vector<ExportedNode> nodes;
  std::map<std::string, RecordedTensor> tensors;

  // Throws Malformed if there is none.
  const RecordedTensor& tensor(const std::string& name) const;
};

// What an input or output of the top-level graph stands for.
struct PortRole {
  enum class Kind : uint8_t {
    User,
    Stored,        // a parameter, buffer or constant called `target`; as an output, its new value
    WrittenInput,  // the new value of the input `target`
    Ignored,
  };
  Kind kind = Kind::Ignored;
  std::string target;
};

struct SizeRange {
  std::optional<int64_t> low;
  std::optional<int64_t> high;
};

struct ExportedProgram {
  ExportedGraph graph;
  std::vector<PortRole> input_roles;
  std::vector<PortRole> output_roles;
  // If the module returns a flat dictionary, its keys.
  std::vector<std::string> output_keys;
  std::map<std::string, SizeRange> size_ranges;
  // Python expressions on the inputs' sizes.
  std::vector<std::string> guards;
  std::string torch_version;
};

struct StoredTensor {
  std::string file;
  // Absent if the file is a pickle.
  std::optional<RecordedTensor> layout;
};

ExportedProgram parse_program(std::string_view json);
std::map<std::string, StoredTensor> parse_stored_tensors(std::string_view json);

}  // namespace sprat::pt2
