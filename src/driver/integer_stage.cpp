#include "driver/integer_stage.h"

#include "driver/check.h"
#include "execute/agreement.h"
#include "execute/runnable.h"
#include "passes/fuse_qdq.h"
#include "passes/legalize/legalize.h"
#include "passes/legalize/narrow_ports.h"

namespace sprat {

std::optional<double> use_integer_operators(Model& model, const Target& target, Optimizer& optimizer, bool measures,
                                            Notes& notes) {
  if (target.format == Format::Onnx) return {};
  optimizer.stage("narrow-ports", model, [&] { narrow_ports(model, target, notes); });
  const Model source = model.clone();
  bool changed = false;
  if (model.source == Format::Onnx || model.source == Format::Pt2) {
    optimizer.stage("fuse-qdq", model, [&] { changed = fuse_qdq(model, target, notes); });
  }
  optimizer.stage("fit-arithmetic", model, [&] { changed = fit_arithmetic(model, target, notes) || changed; });
  if (!changed || !measures || is_too_large_to_try(source.main()) || has_too_many_weights_to_check(source)) return {};
  try {
    return measure_difference(source.main(), model.main(), random_samples(source.main(), 3)).signal_to_noise_db;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {};  // the check of the whole conversion meets the same obstacle, and names it
  }
}

}  // namespace sprat
