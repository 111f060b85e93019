foreach(folder codegen common cpu gpu_runtime cuda hip tpu vulkan)
    add_subdirectory(${folder})
endforeach()
