include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# Only headers: the loader and shaderc are opened at run time.
find_path(BACKPLANE_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
find_path(BACKPLANE_VMA_INCLUDE_DIR vma/vk_mem_alloc.h REQUIRED)
find_path(BACKPLANE_SHADERC_INCLUDE_DIR shaderc/shaderc.h REQUIRED)

backplane_add_library(backplane_vulkan_provider
    SOURCES
        allocator.cpp buffer.cpp commands.cpp compiler.cpp description.cpp device.cpp discovery.cpp instance.cpp
        kernel.cpp kernel_image.cpp memory.cpp physical_device.cpp pipelines.cpp provider.cpp queue.cpp
        recording.cpp staging.cpp stream.cpp
    PUBLIC backplane_gpu_codegen backplane_provider_common
    PRIVATE fmt::fmt-header-only)
target_include_directories(backplane_vulkan_provider SYSTEM PUBLIC
    ${BACKPLANE_VULKAN_INCLUDE_DIR} ${BACKPLANE_VMA_INCLUDE_DIR} ${BACKPLANE_SHADERC_INCLUDE_DIR})
target_compile_definitions(backplane_vulkan_provider PUBLIC VK_NO_PROTOTYPES)

backplane_add_plugin(backplane_vulkan NAME vulkan VERSION ${PROJECT_VERSION}
    DESCRIPTION "Compiles models to compute shaders for any GPU with Vulkan 1.3" SOURCES plugin.cpp)
target_link_libraries(backplane_vulkan PRIVATE backplane_vulkan_provider)
