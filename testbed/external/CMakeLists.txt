lurcher_library(external SOURCES command_words.cpp external_testbed.cpp PUBLIC lurcher_testbed)
