include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

backplane_add_plugin(backplane_hip NAME hip VERSION ${PROJECT_VERSION}
    DESCRIPTION "Compiles models to kernels for AMD's GPUs" SOURCES compiler.cpp driver.cpp plugin.cpp)
target_link_libraries(backplane_hip PRIVATE backplane_gpu_runtime)
