include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

backplane_add_plugin(backplane_level_zero NAME level_zero VERSION ${PROJECT_VERSION}
    DESCRIPTION "Compiles models to kernels for Intel's GPUs"
    SOURCES compiler.cpp context.cpp driver.cpp loader.cpp plugin.cpp sysman.cpp)
target_link_libraries(backplane_level_zero PRIVATE backplane_gpu_runtime fmt::fmt-header-only)
