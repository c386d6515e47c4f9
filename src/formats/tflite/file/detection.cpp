#include "formats/tflite/file/detection.h"

#include <flatbuffers/flexbuffers.h>

#include "support/error.h"

namespace sprat::tflite {
namespace {

constexpr std::pair<const char*, int64_t DetectBoxes::*> kDetectionCounts[] = {
    {"num_classes", &DetectBoxes::classes},
    {"max_detections", &DetectBoxes::max_detections},
    {"max_classes_per_detection", &DetectBoxes::max_classes_per_detection},
    {"detections_per_class", &DetectBoxes::detections_per_class},
};

constexpr std::pair<const char*, float DetectBoxes::*> kDetectionReals[] = {
    {"nms_score_threshold", &DetectBoxes::score_threshold},
    {"nms_iou_threshold", &DetectBoxes::iou_threshold},
    {"y_scale", &DetectBoxes::y_scale},
    {"x_scale", &DetectBoxes::x_scale},
    {"h_scale", &DetectBoxes::height_scale},
    {"w_scale", &DetectBoxes::width_scale},
};

}  // namespace

DetectBoxes parse_detection_options(const std::string& bytes) {
  const std::vector<uint8_t> aligned(bytes.begin(), bytes.end());
  if (aligned.size() < 3 || !flexbuffers::VerifyBuffer(aligned.data(), aligned.size())) malformed("damaged options");
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  DetectBoxes options;
  for (const auto& [key, member] : kDetectionCounts) {
    if (map[key].IsNumeric()) options.*member = map[key].AsInt32();
  }
  for (const auto& [key, member] : kDetectionReals) options.*member = map[key].AsFloat();
  options.per_class = map["use_regular_nms"].AsBool();
  return options;
}

std::string serialize_detection_options(const DetectBoxes& options) {
  flexbuffers::Builder out;
  const size_t start = out.StartMap();
  for (const auto& [key, member] : kDetectionCounts) out.Int(key, options.*member);
  for (const auto& [key, member] : kDetectionReals) out.Float(key, options.*member);
  out.Bool("use_regular_nms", options.per_class);
  out.EndMap(start);
  out.Finish();
  return {out.GetBuffer().begin(), out.GetBuffer().end()};
}

}  // namespace sprat::tflite
