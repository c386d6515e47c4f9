#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "support/file.h"

namespace sprat {

enum class Optimize : uint8_t { Speed, Ram, Flash };

struct COptions {
  // The .c file. The header goes beside it, and every name starts with its stem.
  std::string path = "model.c";
  // "portable", "cortex-m0", "cortex-m4", "cortex-m55" or "rv32".
  std::string target = "portable";
  Optimize optimize = Optimize::Speed;
  // Budgets in bytes. RAM counts the arena, the state and the stack.
  std::optional<int64_t> ram;
  std::optional<int64_t> flash;
  // If not 0, layers read their weights through a callback, in tiles of at most this many bytes. A tile is never less
  // than the few channels that a kernel does at once.
  int64_t weight_buffer = 0;
  // int8 weights that take few values are stored as indices, as narrower weights always are.
  bool expects_palettes = false;
};

// What the code needs on the device. Stack and code depend on the C compiler, so they are estimates from above.
struct Footprint {
  int64_t arena = 0;
  // No placement of the same buffers could make the arena smaller than this.
  int64_t arena_lower_bound = 0;
  int64_t state = 0;
  int64_t stack = 0;
  int64_t constants = 0;
  int64_t code = 0;

  int64_t ram() const { return arena + state + stack; }
  int64_t flash() const { return constants + code; }
};

// One layer, in the order of the numbers that the hooks get.
struct CLayer {
  std::string name;
  std::string kernel;
  std::string shape;
  int64_t macs = 0;
  // The static C function that runs it.
  std::string function;
};

// Bytes of the arena that are in use from one step of the schedule to another.
struct ArenaBlock {
  std::string name;
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t first_step = 0;
  int64_t last_step = 0;
};

struct CModel {
  // The source, then the header.
  std::vector<OutputFile> files;
  Footprint footprint;
  std::vector<CLayer> layers;
  std::vector<ArenaBlock> arena;
};

// The graph must have fixed shapes; its spatial operators are fastest channels-last.
// Throws Unsupported, listing every node that has no C form, and CheckFailed if a budget cannot be met.
CModel write_c(const Graph& graph, const COptions& options);

}  // namespace sprat
