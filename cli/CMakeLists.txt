add_executable(lurcher arguments.cpp commands.cpp main.cpp progress_line.cpp)
target_link_libraries(lurcher PRIVATE lurcher_reports lurcher_testbeds CLI11::CLI11)
target_compile_definitions(lurcher PRIVATE LURCHER_VERSION="${PROJECT_VERSION}")
set_target_properties(lurcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
lurcher_warnings(lurcher)
# CLI11 runs once, and is most of this target's build time when optimised.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
