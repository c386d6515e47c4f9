#include "quantize/front_handlers.h"

#include "ops/picture.h"
#include "ops/signal.h"
#include "ops/sound.h"
#include "quantize/converter.h"

namespace sprat {
namespace {

bool accepts_features(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return node.as<SoundFeatures>().arithmetic == Arithmetic::Automatic &&
         node.input(0)->type().element == ElementType::I32;
}

Values build_features(const Node& node, Converter& converter) {
  SoundFeatures op = node.as<SoundFeatures>();
  op.arithmetic = Arithmetic::Fixed;
  return converter.rebuild(node, op, {converter.unchanged(node.input(0))});
}

bool accepts_pixels(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return !node.as<PreparePixels>().quantized;
}

Values build_pixels(const Node& node, Converter& converter) {
  PreparePixels op = node.as<PreparePixels>();
  op.quantized = true;
  Values operands;
  for (const Value* input : node.inputs()) operands.push_back(converter.unchanged(input));
  return converter.rebuild(node, op, std::move(operands));
}

bool accepts_detection(const Node& node, const Scheme& /*scheme*/, const Target& /*target*/) {
  return node.as<DetectBoxes>().quantizable && is_real(node.input(0)) && node.input(2)->constant() != nullptr;
}

Values build_detection(const Node& node, Converter& converter) {
  return converter.add_many(node.attributes(), {converter.quantized(node.input(0)), converter.quantized(node.input(1)),
                                                converter.unchanged(node.input(2))});
}

}  // namespace

std::vector<Handler> front_handlers() {
  const std::vector<std::string_view> schemes = schemes_where([](const Scheme& scheme) { return scheme.is_integer(); });
  return {
      {"sound_features", schemes, {}, accepts_features, build_features},
      {"prepare_pixels", schemes, {}, accepts_pixels, build_pixels},
      {"detect_boxes", schemes, {}, accepts_detection, build_detection},
  };
}

}  // namespace sprat
