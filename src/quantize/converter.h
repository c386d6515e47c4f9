#pragma once

#include "ir/builder.h"
#include "quantize/scales.h"
#include "quantize/weights.h"

namespace sprat {

// A quantized layer whose weights can still be fitted.
struct FittableLayer {
  const Node* source;
  Node* quantized;
  WeightFormat format;
  bool compensates;
  bool corrects_bias;
};

// Builds the quantized twin of a graph, node by node. Handlers ask it for operands in the type they need, and it adds
// the conversions.
class Converter : public Builder {
 public:
  // The arguments must outlive it. With `will_fit`, bias correction is left to the fit.
  Converter(Graph& result, const LayerPlan& layers, const ScalePlan& scales, const Statistics& statistics,
            const QuantizeJob& job, bool will_fit);

  void convert(const Graph& source);
  // After convert(): what a node of the source was built as.
  Value* twin_of(const Value& value) const {
    return versions_[value.id()].empty() ? nullptr : versions_[value.id()][0];
  }
  const std::vector<FittableLayer>& fittable_layers() const { return fittable_; }

  // The rest is for handlers, and concerns the node at hand.

  const QuantizeJob& job() const { return *job_; }
  const Scheme& scheme() const { return *choice_->scheme; }
  const Settings& settings() const { return choice_->settings; }
  const ValueStatistics& statistics(const Value& value) const { return (*statistics_)[value.id()]; }
  bool will_fit() const { return will_fit_; }
  void fit_later(const FittableLayer& layer) { fittable_.push_back(layer); }

  // An operand with the type that it has in the source. Null stays null.
  Value* unchanged(const Value* value);
  Value* stored_as(const Value* value, const Type& storage);
  // In the scheme's activations, at whatever scale it has or is planned to have.
  Value* quantized(const Value* value);
  Type planned_storage(const Value& value) const { return scales_->storage_of(value, scheme()); }
  // Adds the node with these operands. Real results get their planned storage, if the scheme is an integer one.
  Values rebuild(const Node& node, const Attributes& attributes, Values operands);

 private:
  Values copy(const Node& node);
  Value* converted(Value* from, const Type& storage);
  void store_states_as_integers();

  const LayerPlan* layers_;
  const ScalePlan* scales_;
  const Statistics* statistics_;
  const QuantizeJob* job_;
  bool will_fit_;
  const LayerChoice* choice_ = nullptr;
  // For each source value, its twin and then the conversions of that.
  std::vector<Values> versions_;
  std::vector<FittableLayer> fittable_;
};

}  // namespace sprat
