#include "formats/tflite/writer.h"

#include <algorithm>

#include "formats/tflite/conventions.h"
#include "formats/tflite/file/attachments.h"
#include "formats/tflite/review.h"
#include "formats/tflite/write/lower.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"
#include "targets/kernels.h"

namespace sprat::tflite {
namespace {

// The first few findings of one kind, a line each.
std::string listed(const std::vector<Finding>& findings, bool failing, std::string_view verdict) {
  constexpr int64_t kMostLines = 12;
  std::string lines;
  int64_t count = 0;
  for (const Finding& finding : findings) {
    if (finding.fails != failing || ++count > kMostLines) continue;
    lines += fmt::format("\n  {} '{}': {}", finding.builtin, finding.node, finding.reason);
  }
  if (count > kMostLines)
    lines += fmt::format("\n  and {} more, which `sprat verify --target` lists", count - kMostLines);
  return count == 0 ? "" : fmt::format("{} {}{}", counted(count, "operator"), verdict, lines);
}

void tell(const Review& review, const Target& target, Notes& notes) {
  const std::string_view runtime = target.format == Format::Circle ? "onert" : target.name;
  const std::string failing = listed(review.findings, true, fmt::format("would fail on {}:", runtime));
  if (!failing.empty()) notes.warn(failing);
  const std::string others =
      listed(review.findings, false, fmt::format("would be left to other kernels by {}:", runtime));
  if (!others.empty()) notes.note(others);
  if (!review.resolver.empty())
    notes.note("the operator resolver for TFLite Micro:\n  " + join(review.resolver, "\n  "));
  if (review.arena) {
    notes.note(fmt::format("a tensor arena of {} bytes is enough for TFLite Micro; the tensors take {} of them",
                           review.arena->arena_bytes, review.arena->tensor_bytes));
  }
}

// Quantizing makes none of these, but a source may have them. Our executor is right there, so no check would notice.
void warn_of_unsafe_kernels(const File& file, const Target& target, Notes& notes) {
  std::vector<Finding> findings;
  for (const Subgraph& graph : file.subgraphs) {
    for (const FileOperator& op : graph.operators) {
      if (op.node == nullptr || !has_unsafe_integer_kernel(target, *op.node)) continue;
      if (!op.node->result()->type().is_quantized()) continue;
      findings.push_back({printable(op.node->name()), op.name(), "a small quotient can come out huge", true});
    }
  }
  if (!findings.empty())
    notes.warn(listed(findings, true, "would run on a faulty integer kernel; quantize the float model to avoid it:"));
}

}  // namespace

Written write(const Model& model, const Target& target, Notes& notes) {
  File file = lower(model, target, notes);
  const Review found = review(file, target);
  tell(found, target, notes);
  warn_of_unsafe_kernels(file, target, notes);
  if (found.arena) file.metadata.push_back(found.arena->metadata(file));
  OutputFile output{.pieces = serialize(file)};
  const auto archive = std::ranges::find(model.metadata, kAttachmentsEntry, &Metadata::name);
  if (archive != model.metadata.end() && model.source == target.format) {
    output.pieces.push_back(attach_archive(archive->content, output.size()));
  }
  return {std::move(output.pieces), found.operators};
}

}  // namespace sprat::tflite
