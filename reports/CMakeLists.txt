lurcher_library(reports
  SOURCES folder.cpp json_report.cpp markdown_report.cpp measurement_text.cpp report.cpp wording.cpp
  PUBLIC lurcher_campaign)
target_compile_definitions(lurcher_reports PRIVATE LURCHER_VERSION="${PROJECT_VERSION}")
