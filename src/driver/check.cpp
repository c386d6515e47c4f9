#include "driver/check.h"

#include <algorithm>

#include "driver/facts.h"
#include "execute/runnable.h"
#include "ops/queries.h"
#include "report/table.h"
#include "support/error.h"

namespace sprat {
namespace {

constexpr int64_t kMostCheckedMegabytes = 512;

std::optional<Agreement> try_both(const Graph& reference, const Graph& candidate, size_t most_samples, Notes& notes) {
  if (is_too_large_to_try(reference)) {
    notes.warn("the result was not checked, because the model is too large to run in passing");
    return std::nullopt;
  }
  constexpr int64_t kMacsOfALargeModel = 1'000'000'000;
  const size_t stateless = count_macs(reference) > kMacsOfALargeModel ? 1 : most_samples;
  const size_t samples = reference.states().empty() ? stateless : kCheckSamples;
  try {
    return compare_graphs(reference, candidate, random_samples(reference, samples));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    notes.warn(fmt::format("the result was not checked: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace

bool has_too_many_weights_to_check(const Model& model) {
  return ModelFacts::of(model).constant_bytes > kMostCheckedMegabytes << 20;
}

std::optional<double> expect_same_answers(const Model& reference, const Model& candidate, std::string_view step,
                                          Notes& notes, size_t most_samples) {
  if (has_too_many_weights_to_check(reference) || has_too_many_weights_to_check(candidate)) {
    notes.warn(
        fmt::format("the result was not checked, because it has over {} MB of weights; `sprat compare` runs it "
                    "beside the source, in several times that much memory",
                    kMostCheckedMegabytes));
    return std::nullopt;
  }
  std::optional<double> lowest;
  for (size_t i = 0; i < reference.graphs.size(); ++i) {
    // A format may list its signatures in another order.
    const auto twin = std::ranges::find(candidate.graphs, reference.graphs[i]->name, &Graph::name);
    const bool by_name = twin != candidate.graphs.end() && !reference.graphs[i]->name.empty();
    const std::optional<Agreement> agreement =
        try_both(*reference.graphs[i], by_name ? **twin : *candidate.graphs.at(i), most_samples, notes);
    if (!agreement) continue;
    if (!agreement->left_out.empty()) notes.note("the check leaves out " + agreement->left_out);
    if (!agreement->same_answers) {
      throw Error(ErrorKind::CheckFailed,
                  fmt::format("{} changed the answers ({} at {}), so nothing was written", step,
                              decibels_text(agreement->signal_to_noise_db), agreement->worst_output),
                  "--check-passes names a pass that is at fault, for --skip-pass; --no-check writes the file anyway");
    }
    lowest = std::min(lowest.value_or(agreement->signal_to_noise_db), agreement->signal_to_noise_db);
  }
  return lowest;
}

}  // namespace sprat
