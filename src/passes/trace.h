#pragma once

#include "passes/pass.h"

namespace sprat {

// Watches the steps of a job, as PassOptions::trace_folder and check_passes ask. With neither it only runs them.
class Trace {
 public:
  // The arguments must outlive it.
  Trace(const PassOptions& options, Notes& notes, const RewriteCount& count);
  ~Trace();

  // The step has changed the model only if it made rewrites. Its errors are given the pass's name.
  void watch_pass(std::string_view name, Model& model, const std::function<void()>& step);
  void watch_stage(std::string_view name, Model& model, const std::function<void()>& step);
  // The model may have changed unwatched.
  void forget_model() { before_.reset(); }

 private:
  void run_and_write(std::string_view name, Model& model, const std::function<void()>& step, bool counts_rewrites);
  void check(std::string_view name, const Model& model, int64_t first_rewrite);

  const PassOptions& options_;
  Notes& notes_;
  const RewriteCount& count_;
  // A clone of the model as the last step left it.
  std::optional<Model> before_;
  bool has_folder_ = false;
  int64_t files_ = 0;
};

}  // namespace sprat
