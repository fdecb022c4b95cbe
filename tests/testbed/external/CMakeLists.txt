lurcher_test(external SOURCES external_test.cpp LINK lurcher_testbeds lurcher_external)
