# Builds on its own against an installed Backplane, and as part of this tree.
cmake_minimum_required(VERSION 3.25)
project(NpuExample VERSION 1.0.0 LANGUAGES CXX)

if(NOT TARGET Backplane::headers)
    find_package(Backplane CONFIG REQUIRED)
endif()
find_package(Threads REQUIRED)

backplane_add_plugin(npu_example NAME npu_example VERSION ${PROJECT_VERSION}
    DESCRIPTION "A simulated accelerator, as an example for vendors"
    OUTPUT_DIRECTORY .
    SOURCES compiler/compiler.cpp compiler/fusion.cpp compiler/support.cpp
            driver/binary.cpp driver/device.cpp driver/simulator.cpp
            plugin/kernel.cpp plugin/provider.cpp)
target_include_directories(npu_example PRIVATE .)
target_link_libraries(npu_example PRIVATE Threads::Threads)

# The simulator's inner loops are several times slower unless they are vectorised.
set_source_files_properties(driver/simulator.cpp PROPERTIES COMPILE_OPTIONS -O3)

enable_testing()
backplane_add_conformance_test(npu_example)
backplane_add_conformance_test(npu_example ARGUMENTS --precision fp16)
