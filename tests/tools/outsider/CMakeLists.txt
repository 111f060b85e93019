# A project that knows Backplane only as an installed package. test_install.py builds it.
cmake_minimum_required(VERSION 3.25)
project(Outsider LANGUAGES C CXX)

find_package(Backplane 0.1 CONFIG REQUIRED)

add_executable(program program.c)
target_link_libraries(program PRIVATE Backplane::backplane)

backplane_add_plugin(plugin NAME outsider VERSION 1.0.0 SOURCES plugin.cpp)
