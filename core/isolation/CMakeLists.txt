backplane_add_library(backplane_isolation
    SOURCES channel.cpp child_process.cpp link.cpp protocol.cpp remote_execution.cpp remote_memory.cpp
            remote_provider.cpp shared_heap.cpp shared_weights.cpp spawn.cpp
    PUBLIC backplane_plugins Threads::Threads)
set_source_files_properties(remote_provider.cpp server/service.cpp PROPERTIES
    COMPILE_DEFINITIONS BACKPLANE_VERSION="${PROJECT_VERSION}")

# The library finds it by this name, relative to itself. Of the runtime, it takes only the thread pool.
add_executable(backplane_kernel_server server/dispatcher.cpp server/main.cpp server/service.cpp)
target_link_libraries(backplane_kernel_server PRIVATE backplane_isolation backplane_runtime)
_backplane_link_self_contained(backplane_kernel_server)
set_target_properties(backplane_kernel_server PROPERTIES
    OUTPUT_NAME kernel-server RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/backplane)
