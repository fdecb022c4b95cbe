add_executable(stand_in_agent stand_in_agent.cpp)
target_link_libraries(stand_in_agent PRIVATE lurcher_agent)
target_compile_options(stand_in_agent PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)

lurcher_test(hosts SOURCES goodput_test.cpp hosts_test.cpp LINK lurcher_testbeds lurcher_hosts)
target_compile_definitions(hosts_test PRIVATE STAND_IN_AGENT="$<TARGET_FILE:stand_in_agent>")
add_dependencies(hosts_test stand_in_agent)
