#pragma once

#include <map>

#include "ir/model.h"
#include "report/json.h"

// What summaries say of a model.

namespace sprat {

struct ModelFacts {
  // By name, the commonest first. Those of every signature and body are counted.
  std::vector<std::pair<std::string, int64_t>> operators;
  int64_t operator_count = 0;
  // For one run of the first signature, with open sizes counted as 1.
  int64_t macs = 0;
  int64_t constant_bytes = 0;
  // The most that is live at once when the nodes run in order: the least that an interpreter's arena must hold.
  int64_t activation_bytes = 0;
  bool has_open_sizes = false;

  static ModelFacts of(const Model& model);
  // "13: 5 conv, 4 add, ..."
  std::string operators_text() const;
  Json operators_json() const;
};

// With open sizes counted as 1.
int64_t nominal_bytes(const Type& type);
Ints live_bytes_at_each_node(const Graph& graph);

bool has_quantized_arithmetic(const Model& model);

// "f32[1,3]", with the scale if there is only one.
std::string short_type_text(const Type& type);
// Members for the element type, shape and quantization, added to an object.
Json with_type_members(Json object, const Type& type);

}  // namespace sprat
