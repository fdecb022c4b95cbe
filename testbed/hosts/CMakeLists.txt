lurcher_library(hosts
  SOURCES agent_link.cpp cpu_wait.cpp crew.cpp experiment.cpp goodput.cpp hosts_testbed.cpp launcher.cpp
          libraries.cpp path_checks.cpp port_checks.cpp run_length.cpp self_copy.cpp setup.cpp
          testbed_file.cpp
  PUBLIC lurcher_agent)
lurcher_embed(lurcher_hosts host_scripts FILES receive-copy.sh)
