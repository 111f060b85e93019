cmake_minimum_required(VERSION 3.25)
project(Backplane VERSION 1.0.0 LANGUAGES NONE
        DESCRIPTION "An execution-provider framework that compiles ONNX models for any device")

option(BACKPLANE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(BACKPLANE_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(BACKPLANE_PINNED_TOOLCHAIN "Inside another project: build with the pinned compiler and libraries" ON)

if(NOT PROJECT_IS_TOP_LEVEL AND BACKPLANE_PINNED_TOOLCHAIN)
    include(cmake/BackplaneAsSubproject.cmake)
    return()
endif()

enable_language(C CXX)
include(GNUInstallDirs)
include(cmake/BackplaneTargets.cmake)

find_package(Threads REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
include(cmake/upb/Upb.cmake)

add_subdirectory(include)
add_subdirectory(core)
add_subdirectory(providers)
add_subdirectory(tools/cli)
add_subdirectory(plugins/exact)
add_subdirectory(plugins/onnxruntime)

if(BACKPLANE_BUILD_TESTS)
    enable_testing()
    add_subdirectory(plugins)
    add_subdirectory(tests)
    add_subdirectory(tools/benchmark)
endif()

include(cmake/BackplaneInstall.cmake)
