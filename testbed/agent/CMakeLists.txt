lurcher_library(agent SOURCES agent.cpp PUBLIC lurcher_testbed)
