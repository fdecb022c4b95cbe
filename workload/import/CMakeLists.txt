lurcher_library(import
  SOURCES arithmetic.cpp collie_command.cpp collie_files.cpp import.cpp invocation.cpp
          perftest_command.cpp perftest_export.cpp perftest_options.cpp remarks.cpp shell_text.cpp
  PUBLIC lurcher_workload)
