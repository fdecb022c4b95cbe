pkg_check_modules(Rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm numa)

lurcher_library(verbs
  SOURCES buffer_walk.cpp channel.cpp checks.cpp chunk_sender.cpp churn.cpp connector.cpp cuda.cpp
          device.cpp engine.cpp flow_end.cpp gids.cpp handles.cpp host.cpp limits.cpp load.cpp
          mailbox.cpp memory.cpp meter.cpp pacer.cpp pages.cpp path.cpp pattern.cpp probe.cpp
          queue_set.cpp queues.cpp receiver.cpp requests.cpp sender.cpp steward.cpp threads.cpp
          throttle.cpp values.cpp window_control.cpp
  PUBLIC lurcher_workload
  PRIVATE PkgConfig::Rdma Threads::Threads ${CMAKE_DL_LIBS})
# An object of its own, so that the tests' stand-in can replace Engine and keep the rest.
set_source_files_properties(engine.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
