#pragma once

#include "quantize/quantize_graph.h"
#include "quantize/score.h"

// Searches that quantize a graph many times. Both need samples.

namespace sprat {

// A quarter of the samples, held back from calibration, which shows how a job does on new ones.
class Fold {
 public:
  static constexpr size_t kParts = 4;

  // The samples must outlive it.
  Fold(const Graph& prepared, const Samples& samples, Layout layout);
  Score score(const Graph& prepared, const QuantizeJob& job) const;

 private:
  std::unique_ptr<Samples> taught_;
  std::unique_ptr<Samples> held_;
  Calibration calibration_;
};

// What takes the place of a job's tuning and calibration at high effort.
struct HighEffort {
  Tuning tuning;
  // Any that the calibration needs besides the given ones.
  std::unique_ptr<Samples> samples;
  Calibration calibration;
};

// Gives back the job's own, unless it finds better ones. The calibration must have samples.
HighEffort plan_high_effort(const Graph& prepared, const Calibration& calibration, const QuantizeJob& job,
                            Notes& notes);

struct Budget {
  std::optional<double> least_db;
  std::optional<double> most_drop;

  bool is_set() const { return least_db || most_drop; }
  bool allows(const Score& score) const {
    return (!least_db || score.worst_db >= *least_db) && (!most_drop || score.drop <= *most_drop + 1e-9);
  }
};

struct BudgetResult {
  std::shared_ptr<Graph> graph;
  Score score;
  // The overrides that follow the job's own.
  std::vector<LayerOverride> raised;
};

// Raises as few layers as it can find to 16 bits, or else to float. Throws CheckFailed if nothing meets the budget.
BudgetResult meet_budget(const Graph& prepared, const Calibration& calibration, const Samples& samples,
                         const QuantizeJob& job, const Budget& budget, Notes& notes);

}  // namespace sprat
