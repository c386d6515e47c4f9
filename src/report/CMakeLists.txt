sprat_library(report USES sprat_support)
sprat_embed(sprat_report kReportPage page/page.html)
sprat_embed(sprat_report kReportScript page/elements.js page/graph.js page/sections.js)
