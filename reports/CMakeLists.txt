lurcher_library(reports
  SOURCES bundle.cpp charts.cpp csv.cpp facts.cpp finding_section.cpp folder.cpp json_report.cpp
          junit.cpp measurement_text.cpp redactor.cpp reference.cpp replay_report.cpp report.cpp
          report_page.cpp saved.cpp schema.cpp wording.cpp
          paths_text.cpp fleet/fleet.cpp fleet/merge.cpp
          page/html.cpp page/markdown.cpp page/markup.cpp page/page.cpp page/svg.cpp
  PUBLIC lurcher_campaign lurcher_import)
lurcher_embed(lurcher_reports style_sheets FILES page/style.css)
target_compile_definitions(lurcher_reports PRIVATE LURCHER_VERSION="${PROJECT_VERSION}")
# Reports are written once a campaign; this halves their build time.
target_compile_options(lurcher_reports PRIVATE $<$<CONFIG:Release>:-O1>)
