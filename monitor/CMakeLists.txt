# The plain values, which the testbed interface and the search may use.
lurcher_library(monitor_values SOURCES reading.cpp PUBLIC lurcher_support)
