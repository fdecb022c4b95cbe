lurcher_test(agent SOURCES safety_test.cpp LINK lurcher_agent)
