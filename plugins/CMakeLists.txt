# Plugins that are built as an outsider would build them: from the public headers alone. Each goes to
# plugins/FOLDER of the build tree, where Backplane looks only when it is told to.

include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# The template's own CMakeLists.txt needs an installation. The test of the vendor guide builds that.
backplane_add_plugin(template_plugin NAME my_plugin VERSION 0.1.0 OUTPUT_DIRECTORY template
    SOURCES template/kernels.cpp template/plugin.cpp)
backplane_add_conformance_test(template_plugin)

add_subdirectory(c_example)
add_subdirectory(npu_example)
add_subdirectory(python)
