# Builds on its own against an installed Backplane, and as part of the tests.
cmake_minimum_required(VERSION 3.25)
project(BackplaneExamples LANGUAGES C CXX)

if(NOT TARGET Backplane::backplane)
    find_package(Backplane CONFIG REQUIRED)
endif()

add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE Backplane::backplane)

find_package(Threads REQUIRED)
add_executable(host_runtime host_runtime.c)
target_link_libraries(host_runtime PRIVATE Backplane::backplane Threads::Threads)

add_executable(build_model build_model.cpp)
target_link_libraries(build_model PRIVATE Backplane::backplane)

add_executable(graph_network graph_network.cpp)
target_link_libraries(graph_network PRIVATE Backplane::backplane)

backplane_add_plugin(operator_plugin NAME squared_relu VERSION 1.0.0 NO_DEVICES OUTPUT_DIRECTORY operator_plugins
    SOURCES operator_plugin.cpp)
