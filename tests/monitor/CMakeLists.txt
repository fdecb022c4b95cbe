lurcher_test(monitor SOURCES counters_test.cpp host_test.cpp pcm_test.cpp topology_test.cpp
  LINK lurcher_monitor)
