# Built only when asked for by name.
add_executable(region_benchmark EXCLUDE_FROM_ALL region_benchmark.cpp)
target_link_libraries(region_benchmark PRIVATE lurcher_campaign lurcher_sim)
