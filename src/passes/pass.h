#pragma once

#include <optional>

#include "ir/rewriter.h"
#include "support/notes.h"
#include "targets/target.h"

// How a pass is declared. It is one constant in one file, and one line in passes/registry.cpp:
//
//   extern const Pass kMergeTransposes = {
//       .name = "merge-transposes",
//       .summary = "Joins transposes that follow each other.",
//       .groups = {Group::Simplify},
//       .rules = {merge_transposes},
//   };

namespace sprat {

struct PassOptions {
  // Names of passes or groups. If `only` is not empty, no others run but the required ones.
  std::vector<std::string> only;
  std::vector<std::string> skip;
  // The most rewrites to make, for finding a bad one by bisection.
  std::optional<int64_t> stop_after;
  // If not empty, gets a numbered .diff for each step that changed something.
  std::string trace_folder;
  // Runs the model after each pass, and throws CheckFailed for the first that changes its answers.
  bool check_passes = false;
  // ChannelsLast turns the rank-4 inputs and outputs that are channels-first images into channels-last ones.
  std::optional<Layout> io_layout;
  // Float values will be quantized later, so those with ranges of their own must not be merged.
  bool will_quantize = false;
  // The version of the statistics file that quantizing will use, if there is one.
  std::optional<int64_t> statistics_version;

  // Such a file knows a value by all that computes it. So a rewrite that is newer than the file must wait until the
  // model is quantized; it asks here, with the first version that knew it.
  bool allows_rewrites_of(int64_t version) const {
    return !will_quantize || statistics_version.value_or(version) >= version;
  }
};

struct PassContext {
  const Target& target;
  const PassOptions& options;
  Notes& notes;
};

// In the order in which they run, each to a fixed point.
enum class Group : uint8_t { Simplify, Fuse, Legalize, Layout };
std::string_view to_string(Group group);

enum class Position : uint8_t { First, Anywhere, Last };

// A Rewriter::Rule that may also ask for the context.
class PassRule {
 public:
  PassRule(bool (*rule)(Node&, Rewriter&)) : plain_(rule) {}  // NOLINT(google-explicit-constructor)
  PassRule(bool (*rule)(Node&, Rewriter&, const PassContext&))
      : informed_(rule) {}  // NOLINT(google-explicit-constructor)

  bool operator()(Node& node, Rewriter& rewriter, const PassContext& context) const {
    return plain_ != nullptr ? plain_(node, rewriter) : informed_(node, rewriter, context);
  }

 private:
  bool (*plain_)(Node&, Rewriter&) = nullptr;
  bool (*informed_)(Node&, Rewriter&, const PassContext&) = nullptr;
};

// It runs on each graph of a model, and on each body inside.
struct Pass {
  std::string_view name;
  // One sentence.
  std::string_view summary;
  std::vector<Group> groups;
  // Names of passes. Those that nothing orders run as they are listed.
  std::vector<std::string_view> after;
  std::vector<std::string_view> before;
  Position position = Position::Anywhere;
  // No right file can be written without it, so `only` and `stop_after` let it run. All of Legalize is required.
  bool is_required = false;
  // Tried in order on each node, until none matches anywhere.
  std::vector<PassRule> rules;
  // For a pass that looks at the whole graph, which is tidy. It makes its edits inside Rewriter::rewrite.
  void (*run)(Rewriter&, const PassContext&) = nullptr;
};

}  // namespace sprat
