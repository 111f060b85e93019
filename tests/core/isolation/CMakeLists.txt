backplane_add_tests(isolation
    SOURCES lifecycle_test.cpp transport_test.cpp
    LIBRARIES Backplane::backplane backplane_isolation backplane_stand_ins)
target_compile_definitions(isolation_tests PRIVATE KERNEL_SERVER="$<TARGET_FILE:backplane_kernel_server>")
add_dependencies(isolation_tests isolation_stand_ins)
