pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(libpci REQUIRED IMPORTED_TARGET libpci)

# The plain values, which the testbed interface and the search may use.
lurcher_library(monitor_values SOURCES audit.cpp reading.cpp topology.cpp PUBLIC lurcher_support)

lurcher_library(monitor
  SOURCES counter_command.cpp counter_table.cpp ethernet.cpp monitor.cpp pci_function.cpp pcm.cpp
          pcm_output.cpp port_facts.cpp rates.cpp signals.cpp sysfs.cpp topology_reader.cpp
  PUBLIC lurcher_monitor_values
  PRIVATE PkgConfig::hwloc PkgConfig::libpci)
