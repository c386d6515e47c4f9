#include "driver/quantization.h"
#include "driver/source.h"
#include "quantize/handlers.h"

namespace sprat {

CommandOptions quantization_options() {
  CommandOptions options = {
      {"quantize", "SCHEME", "int8, int16x8, float16 and more; see `sprat list schemes`"},
      {"calibration", "DATA",
       "Samples, a file from `sprat calibrate`, or `random` for a model that is only to be timed"},
      {"effort", "fast|default|high", "How hard the quantizer works; fast is one min/max pass"},
      {"io-type", "TYPE", "Make the inputs and outputs float32, int8, uint8 or int16"},
      {"min-snr", "DB", "Raise layers to 16 bits or float until every output has this signal to noise"},
      {"max-drop", "POINTS", "Likewise, until top-1 on the calibration samples drops by no more than this"},
  };
  static const auto declared = [] {
    std::vector<std::pair<OptionDeclaration, std::string>> all;
    for (const DeclaredOption& option : declared_options())
      all.emplace_back(option.declaration, option.declaration.syntax());
    return all;
  }();
  for (const auto& [option, syntax] : declared) {
    if (!option.is_for_layers) options.push_back({option.name, syntax, option.help});
  }
  return options + image_options();
}

}  // namespace sprat
