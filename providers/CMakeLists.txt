add_subdirectory(codegen)
add_subdirectory(cpu)
add_subdirectory(vulkan)
