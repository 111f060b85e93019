cmake_minimum_required(VERSION 3.25)
set(CMAKE_INSTALL_PREFIX "" CACHE PATH "If empty, the plugin is installed beside Backplane")
project(my_plugin VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

find_package(Backplane 1.0 CONFIG REQUIRED)
if(NOT CMAKE_INSTALL_PREFIX)
    set(CMAKE_INSTALL_PREFIX ${Backplane_PREFIX})
endif()

backplane_add_plugin(plugin NAME my_plugin VERSION ${PROJECT_VERSION}
    DESCRIPTION "A few float32 operations, computed on the host" OUTPUT_DIRECTORY plugins
    SOURCES kernels.cpp plugin.cpp)
if(SKBUILD)
    set(Backplane_PLUGIN_FOLDER backplane_my_plugin)
endif()
backplane_install_plugin(plugin)

enable_testing()
backplane_add_conformance_test(plugin)
