# It calls kernels as core does, which no public interface allows. Unlike the tests, it must be optimised.
add_compile_options(-O2)

backplane_add_plugin(stand_in_idle NAME idle VERSION 1.0.0 OUTPUT_DIRECTORY idle SOURCES idle.cpp)

add_executable(call_benchmark calls.cpp)
target_link_libraries(call_benchmark PRIVATE Backplane::backplane backplane_isolation)
target_compile_definitions(call_benchmark PRIVATE
    IDLE_PLUGIN="$<TARGET_FILE:stand_in_idle>" KERNEL_SERVER="$<TARGET_FILE:backplane_kernel_server>")
add_dependencies(call_benchmark stand_in_idle)

add_test(NAME "benchmark: every kind of call reaches the kernel" COMMAND call_benchmark 1)
