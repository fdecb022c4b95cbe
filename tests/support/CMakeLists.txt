lurcher_test(support SOURCES child_process_test.cpp input_test.cpp LINK lurcher_support)
