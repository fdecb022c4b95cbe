pkg_check_modules(Rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm numa)

lurcher_library(verbs
  SOURCES values.cpp
  PUBLIC lurcher_workload
  PRIVATE PkgConfig::Rdma ${CMAKE_DL_LIBS})
