find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)
add_subdirectory(device)
add_subdirectory(monitor)
add_subdirectory(testbed/agent)
add_subdirectory(testbed/external)
add_subdirectory(testbed/hosts)
