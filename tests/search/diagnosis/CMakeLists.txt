lurcher_test(diagnosis SOURCES diagnosis_test.cpp paths_test.cpp LINK lurcher_diagnosis)

# It runs alone, since the guest's rates depend on having the CPUs.
add_executable(diagnosis_lab_test lab_test.cpp)
target_link_libraries(diagnosis_lab_test PRIVATE lurcher_campaign lurcher_lab GTest::gmock_main)
target_compile_definitions(diagnosis_lab_test PRIVATE LURCHER_PROGRAM="$<TARGET_FILE:lurcher>")
target_compile_options(diagnosis_lab_test PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
add_dependencies(diagnosis_lab_test lurcher)
add_test(NAME DiagnosisInTheLab COMMAND diagnosis_lab_test)
set_tests_properties(DiagnosisInTheLab PROPERTIES LABELS lab RUN_SERIAL ON TIMEOUT 600)
