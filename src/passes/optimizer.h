#pragma once

#include "passes/pass.h"

namespace sprat {

class Trace;

// Every pass, in the order in which they run.
const std::vector<const Pass*>& all_passes();

// Runs the passes for one job. Rewrites are counted, and trace files numbered, across all its calls.
class Optimizer {
 public:
  // Throws Usage for a name that is no pass or group. The target and notes must outlive it.
  Optimizer(PassOptions options, const Target& target, Notes& notes);
  // With exactly these passes, in this order.
  Optimizer(PassOptions options, const Target& target, Notes& notes, std::vector<const Pass*> passes);
  ~Optimizer();

  // Simplifies, fuses, legalizes and chooses the layout, until another run would change nothing. Answers stay the
  // same, and so does the interface.
  void optimize(Model& model);

  const PassOptions& options() const { return options_; }
  // These two set PassOptions::will_quantize and statistics_version for the calls that follow.
  void expect_quantizing(bool will_quantize) { options_.will_quantize = will_quantize; }
  void expect_statistics(int64_t version) { options_.statistics_version = version; }

  // Changes the interface as PassOptions::io_layout asks; call it once, before optimize().
  void change_io_layout(Model& model);

  // Runs a step that is not a pass, such as quantization, and traces it as if it were.
  void stage(std::string_view name, Model& model, const std::function<void()>& step);

  int64_t rewrites() const { return count_.done; }
  // The passes that have changed something, in the order in which they first did.
  struct Tally {
    const Pass* pass = nullptr;
    int64_t rewrites = 0;
  };
  const std::vector<Tally>& tallies() const { return tallies_; }

 private:
  void settle(std::initializer_list<Group> groups, Model& model);
  void look_ahead(std::span<const size_t> coming, Model& model);
  void run_pass(size_t index, Model& model);
  void run_together(const std::vector<size_t>& indices, Model& model);
  bool admits(const Pass& pass, const Node& built) const;
  void prepare(const Pass& pass, Rewriter& rewriter);
  void note_fired(size_t index, int64_t before);
  std::string fired_since(int64_t count) const;
  [[noreturn]] void report_cycle(int64_t since, const std::string& what = "rewrites go round in a cycle") const;

  PassOptions options_;
  PassContext context_;
  std::vector<const Pass*> passes_;
  RewriteCount count_;
  // The count at which all but the required passes stop.
  int64_t limit_ = INT64_MAX;
  std::unique_ptr<Trace> trace_;
  // For each pass, the count when it last found nothing more to do, and when it last did something.
  std::vector<int64_t> settled_at_;
  std::vector<int64_t> fired_at_;
  // For each pass, whether look_ahead has found work for it since it last ran.
  std::vector<bool> has_work_;
  std::string last_in_limit_;
  std::vector<Tally> tallies_;
  // Once the target accepts every node, no pass may undo that.
  bool keeps_legal_ = false;
};

}  // namespace sprat
