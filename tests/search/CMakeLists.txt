find_package(rapidcheck REQUIRED)

lurcher_test(search
  SOURCES campaign_test.cpp journal_test.cpp minimiser_test.cpp simulator_test.cpp space_test.cpp
  LINK lurcher_campaign lurcher_sim rapidcheck)
add_dependencies(search_test lurcher)
