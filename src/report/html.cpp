#include "report/html.h"

namespace sprat {

extern const char kReportPage[];
extern const char kReportScript[];

std::string report_page(const Json& content) {
  std::string page = std::string(kReportPage) + R"(<script type="application/json" id="content">)";
  // With no '<' in it, a name from the model cannot end the element.
  for (const char letter : content.text()) page += letter == '<' ? "\\u003c" : std::string(1, letter);
  return page + "</script>\n<script>\n\"use strict\";\n" + kReportScript + "</script>\n";
}

}  // namespace sprat
