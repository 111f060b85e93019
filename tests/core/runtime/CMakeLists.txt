backplane_add_tests(runtime
    SOURCES allocations.cpp context_test.cpp schedule_test.cpp setbacks_test.cpp threads_test.cpp
    LIBRARIES backplane_runtime)
