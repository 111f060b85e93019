backplane_add_tests(sdk
    SOURCES helpers_test.cpp patterns_test.cpp per_operation_test.cpp sdk_test.cpp
            ../../core/runtime/allocations.cpp
    LIBRARIES Threads::Threads)
