#include "passes/legalize/legalize.h"
#include "passes/optimizer.h"
#include "passes/order.h"

namespace sprat {

extern const Pass kRemoveDeadCode;
extern const Pass kKeepWeightsCompact;
extern const Pass kWidenSmallConstants;
extern const Pass kFoldConstants;
extern const Pass kRemoveNoOps;
extern const Pass kMergeConversions;
extern const Pass kMergeTransposes;
extern const Pass kMergeReshapes;
extern const Pass kMergeSlices;
extern const Pass kFindShuffles;
extern const Pass kMergeConcats;
extern const Pass kMergeReductions;
extern const Pass kMergeClamps;
extern const Pass kSimplifyArithmetic;
extern const Pass kRecognizeActivations;
extern const Pass kRecognizeNorms;
extern const Pass kRecognizeMaskedSoftmax;
extern const Pass kFormSplits;
extern const Pass kMatmulToFullyConnected;
extern const Pass kMoveActivationsUp;
extern const Pass kFoldScaleAndShift;
extern const Pass kFuseActivations;
extern const Pass kFoldWindows;
extern const Pass kFoldShuffles;
extern const Pass kRemoveDeadChannels;
extern const Pass kMergeSiblingLayers;
extern const Pass kMovePoolingUp;
extern const Pass kConvertLayout;
extern const Pass kMinimizeTransposes;
extern const Pass kShareConstants;
extern const Pass kRemoveDuplicates;

const std::vector<const Pass*>& all_passes() {
  static const std::vector<const Pass*> kInOrder = [] {
    std::vector<const Pass*> passes = {
        &kRemoveDeadCode,
        &kKeepWeightsCompact,
        &kWidenSmallConstants,
        &kFoldConstants,
        &kRemoveNoOps,
        &kMergeConversions,
        &kMergeTransposes,
        &kMergeReshapes,
        &kMergeSlices,
        &kFindShuffles,
        &kMergeConcats,
        &kMergeReductions,
        &kMergeClamps,
        &kSimplifyArithmetic,
        &kRecognizeActivations,
        &kRecognizeNorms,
        &kRecognizeMaskedSoftmax,
        &kFormSplits,
        &kMatmulToFullyConnected,
        &kMoveActivationsUp,
        &kFoldScaleAndShift,
        &kFuseActivations,
        &kFoldWindows,
        &kFoldShuffles,
        &kRemoveDeadChannels,
        &kMergeSiblingLayers,
        &kMovePoolingUp,
    };
    for (const Pass* pass : legalize_passes()) passes.push_back(pass);
    passes.insert(passes.end(), {&kConvertLayout, &kMinimizeTransposes, &kShareConstants, &kRemoveDuplicates});
    return in_running_order(passes);
  }();
  return kInOrder;
}

}  // namespace sprat
