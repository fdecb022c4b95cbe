lurcher_library(testbed
  SOURCES capabilities.cpp fit.cpp measurement.cpp
  PUBLIC lurcher_workload lurcher_monitor_values)
