llvm_map_components_to_libnames(llvm_libraries asmparser passes target)

backplane_add_library(backplane_cpu_runtime
    SOURCES fixed_tensors.cpp kernel.cpp kernel_image.cpp llvm_compiler.cpp llvm_guard.cpp step_runner.cpp
        support.cpp
    PUBLIC backplane_codegen ${llvm_libraries})
target_include_directories(backplane_cpu_runtime SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
