lurcher_library(workload
  SOURCES footprint.cpp parameters.cpp reader.cpp validity.cpp value_type.cpp workload.cpp writer.cpp
  PUBLIC lurcher_support)

add_subdirectory(verbs)
