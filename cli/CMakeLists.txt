add_executable(lurcher arguments.cpp commands.cpp finding_commands.cpp import_command.cpp
  journal_run.cpp main.cpp manual.cpp output.cpp paths_command.cpp progress_line.cpp
  record_command.cpp style.cpp suite_commands.cpp)
lurcher_embed(lurcher manual_templates FILES completion.bash.in completion.zsh.in lurcher.1.in)
target_link_libraries(lurcher PRIVATE lurcher_record lurcher_suite_reports lurcher_testbeds
  CLI11::CLI11)
add_dependencies(lurcher lurcher_recorder)
target_compile_definitions(lurcher PRIVATE LURCHER_VERSION="${PROJECT_VERSION}")
set_target_properties(lurcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
lurcher_warnings(lurcher)
lurcher_precompiled(lurcher)
# CLI11 runs once, and is most of this target's build time when optimised.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

# What cmake/packaging.cmake installs beside the binary.
set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET lurcher POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory ${share}
  COMMAND lurcher manual man > ${share}/lurcher.1
  COMMAND lurcher manual completion > ${share}/completion.bash
  COMMAND lurcher manual zsh-completion > ${share}/completion.zsh
  COMMAND lurcher schema workload > ${share}/workload.schema.json
  COMMAND lurcher schema space > ${share}/space.schema.json)
