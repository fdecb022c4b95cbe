lurcher_library(external SOURCES external_testbed.cpp PUBLIC lurcher_testbed)
