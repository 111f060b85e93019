backplane_add_tests(cpu
    SOURCES
        ../core/runtime/allocations.cpp
        cpu/arithmetic_test.cpp cpu/contraction_test.cpp cpu/fusion_test.cpp cpu/harness.cpp
        cpu/machine_code_test.cpp cpu/matrix_unit_test.cpp cpu/narrow_test.cpp cpu/pipeline_test.cpp
        cpu/provider_test.cpp cpu/random_graph_test.cpp cpu/segment_test.cpp cpu/small_model_test.cpp
        cpu/winograd_test.cpp
    LIBRARIES backplane_cpu_provider backplane_interpreter backplane_passes)

find_program(LLVM_LLC llc REQUIRED)
find_program(LLVM_OBJDUMP llvm-objdump REQUIRED)
target_compile_definitions(cpu_tests PRIVATE LLVM_LLC="${LLVM_LLC}" LLVM_OBJDUMP="${LLVM_OBJDUMP}")
