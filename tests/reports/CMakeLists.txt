lurcher_test(reports
  SOURCES report_test.cpp saved_test.cpp
  LINK lurcher_reports lurcher_sim)

# Alone, since the guest's rates depend on having the CPUs.
lurcher_lab_test(perftest_lab SOURCES perftest_lab_test.cpp
  LINK lurcher_lab lurcher_import)
add_test(NAME ExportedPerftest COMMAND perftest_lab_test)
set_tests_properties(ExportedPerftest PROPERTIES LABELS lab RUN_SERIAL ON TIMEOUT 300)
