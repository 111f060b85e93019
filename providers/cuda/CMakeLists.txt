include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

backplane_add_plugin(backplane_cuda NAME cuda VERSION ${PROJECT_VERSION}
    DESCRIPTION "Compiles models to kernels for NVIDIA's GPUs"
    SOURCES compiler.cpp cublas_lt.cpp driver.cpp nvml.cpp plugin.cpp)
target_link_libraries(backplane_cuda PRIVATE backplane_gpu_runtime)
