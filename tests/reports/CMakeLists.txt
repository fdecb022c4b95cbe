lurcher_test(reports
  SOURCES report_test.cpp saved_test.cpp
  LINK lurcher_reports lurcher_sim)

# Alone, since the guest's rates depend on having the CPUs.
add_executable(perftest_lab_test perftest_lab_test.cpp)
target_link_libraries(perftest_lab_test PRIVATE lurcher_lab lurcher_import GTest::gmock_main)
target_compile_definitions(perftest_lab_test PRIVATE LURCHER_PROGRAM="$<TARGET_FILE:lurcher>")
target_compile_options(perftest_lab_test PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
add_dependencies(perftest_lab_test lurcher)
add_test(NAME ExportedPerftest COMMAND perftest_lab_test)
set_tests_properties(ExportedPerftest PROPERTIES LABELS lab RUN_SERIAL ON TIMEOUT 300)
