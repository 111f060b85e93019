# Builds on its own against an installed Backplane, with no C++ compiler, and as part of this tree.
cmake_minimum_required(VERSION 3.25)
project(CExample LANGUAGES C)

if(NOT TARGET Backplane::headers)
    find_package(Backplane CONFIG REQUIRED)
endif()

backplane_add_plugin(c_example NAME c_example VERSION 1.0.0 DESCRIPTION "Adds float32 tensors, in plain C"
    OUTPUT_DIRECTORY . SOURCES plugin.c)

enable_testing()
backplane_add_conformance_test(c_example)
