backplane_add_tests(endurance
    SOURCES exhaustion_test.cpp heap.cpp soak_test.cpp
    LIBRARIES Backplane::backplane backplane_stand_ins Threads::Threads)
add_dependencies(endurance_tests backplane_cpu)
set_target_properties(endurance_tests PROPERTIES ENABLE_EXPORTS ON)
