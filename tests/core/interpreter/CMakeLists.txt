add_library(backplane_test_running STATIC running.cpp)
target_include_directories(backplane_test_running PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(backplane_test_running PUBLIC backplane_interpreter)

backplane_add_tests(interpreter
    SOURCES pointwise_test.cpp reference_test.cpp structured_test.cpp
    LIBRARIES backplane_test_running)
