backplane_add_tests(passes
    SOURCES decompose_test.cpp folding_test.cpp passes_test.cpp
    LIBRARIES backplane_passes backplane_test_running)
