cmake_minimum_required(VERSION 3.25)
project(lurcher VERSION 0.1.0 LANGUAGES CXX)

option(LURCHER_WERROR "Treat compiler warnings as errors" OFF)
option(LURCHER_TESTS "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)

include(cmake/targets.cmake)

# One target a folder, so that the linker holds the arrows of docs/architecture.md.
add_subdirectory(support)
add_subdirectory(workload)
add_subdirectory(monitor)
add_subdirectory(testbed)
add_subdirectory(spaces)
add_subdirectory(search)
add_subdirectory(reports)
add_subdirectory(cli)

if(LURCHER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
