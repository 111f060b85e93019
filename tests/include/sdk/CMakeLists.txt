backplane_add_tests(sdk SOURCES sdk_test.cpp)
