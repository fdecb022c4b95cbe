# Objects, not an archive, so that their symbols always stand before those of the real libraries.
add_library(lurcher_test_device OBJECT
  completions.cpp device.cpp fabric.cpp memory.cpp posting.cpp profile.cpp queue_pairs.cpp
  transfer.cpp)
target_link_libraries(lurcher_test_device PUBLIC lurcher_support)
target_compile_options(lurcher_test_device PRIVATE -O1)
set_target_properties(lurcher_test_device PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
lurcher_warnings(lurcher_test_device)

lurcher_test(device SOURCES device_test.cpp LINK lurcher_test_device)
