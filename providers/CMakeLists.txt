add_subdirectory(codegen)
add_subdirectory(cpu)
