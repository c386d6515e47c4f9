#pragma once

#include <map>
#include <optional>

#include "quantize/scheme.h"

namespace sprat {

// An option of the quantizer. Flags, recipes and `sprat list options` all come from these.
struct OptionDeclaration {
  enum class Kind : uint8_t { Choice, Integer, Real, Interval };

  std::string_view name;
  Kind kind = Kind::Choice;
  std::string_view fallback;
  std::string_view help;
  // Separated by '|'.
  std::string_view choices;
  // For numbers.
  double least = 0;
  double most = 0;
  // It makes no sense for all layers at once, so it is no flag.
  bool is_for_layers = false;

  // "on|off", "4..16", "LOW,HIGH"
  std::string syntax() const;
  // Throws Usage.
  void check(std::string_view text) const;
};

// A recipe may spell "on" and "off" as true and false.
std::string setting_text(const std::string& text);

// Values of options, as checked text. "auto" leaves the choice to the effort, scheme and target.
class Settings {
 public:
  void set(std::string_view name, std::string_view text) { values_[std::string(name)] = text; }
  void set_all(const Settings& other);
  const std::map<std::string, std::string, std::less<>>& values() const { return values_; }

  // An option that has not been set is "auto".
  std::string_view text(std::string_view name) const;
  std::string_view choice(std::string_view name, std::string_view automatic) const;
  bool is_on(std::string_view name, bool automatic) const { return choice(name, automatic ? "on" : "off") == "on"; }
  std::optional<double> number(std::string_view name) const;
  std::optional<Interval> interval(std::string_view name) const;

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

// Settings for the layers that match every selector that is not empty.
struct LayerOverride {
  std::string name;
  // On the name, with * and ?.
  std::string pattern;
  // That module or one inside it.
  std::string module;
  std::string operator_name;
  std::string scheme;
  Settings settings;
};

}  // namespace sprat
