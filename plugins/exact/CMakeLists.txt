# Builds on its own against an installed Backplane, and as part of this tree.
cmake_minimum_required(VERSION 3.25)

# In this tree it is no project of its own, so that it is built beside the providers.
if(NOT TARGET Backplane::headers)
    project(Exact LANGUAGES CXX)
    find_package(Backplane CONFIG REQUIRED)
endif()

backplane_add_plugin(backplane_exact NAME exact VERSION 1.0.0 NO_DEVICES SURVIVES_FORK
    DESCRIPTION "Operators on p-adic integers, and on the sections of a sheaf"
    SOURCES padic.cpp plugin.cpp sheaf.cpp)
