lurcher_test(support SOURCES input_test.cpp LINK lurcher_support)
