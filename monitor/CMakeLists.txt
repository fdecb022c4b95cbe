# The plain values, which the testbed interface and the search may use.
lurcher_library(monitor_values SOURCES reading.cpp PUBLIC lurcher_support)

lurcher_library(monitor
  SOURCES counter_command.cpp counter_table.cpp ethernet.cpp monitor.cpp pcm.cpp pcm_output.cpp
          port_facts.cpp rates.cpp signals.cpp sysfs.cpp
  PUBLIC lurcher_monitor_values)
