foreach(folder codegen common cpu gpu_runtime cuda hip vulkan)
    add_subdirectory(${folder})
endforeach()
