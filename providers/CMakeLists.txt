foreach(folder codegen common cpu gpu_runtime cuda hip level_zero tpu vulkan)
    add_subdirectory(${folder})
endforeach()
