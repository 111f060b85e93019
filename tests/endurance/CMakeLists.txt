backplane_add_tests(endurance
    SOURCES exhaustion_test.cpp heap.cpp soak_test.cpp
    LIBRARIES Backplane::backplane backplane_stand_ins Threads::Threads)
target_compile_definitions(endurance_tests PRIVATE OPERATOR_MODELS="${PROJECT_BINARY_DIR}/tests/fuzz/seeds/operator")
add_dependencies(endurance_tests backplane_cpu fuzz_seeds)
set_target_properties(endurance_tests PROPERTIES ENABLE_EXPORTS ON)
