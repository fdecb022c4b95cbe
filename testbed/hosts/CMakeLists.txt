lurcher_library(hosts
  SOURCES agent_link.cpp crew.cpp experiment.cpp goodput.cpp hosts_testbed.cpp run_length.cpp
          setup.cpp
  PUBLIC lurcher_agent)
