backplane_add_tests(cpu
    SOURCES
        ../core/runtime/allocations.cpp
        cpu/arithmetic_test.cpp cpu/contraction_test.cpp cpu/fusion_test.cpp cpu/harness.cpp
        cpu/machine_code_test.cpp cpu/matrix_unit_test.cpp cpu/narrow_test.cpp cpu/pipeline_test.cpp
        cpu/provider_test.cpp cpu/random_graph_test.cpp cpu/segment_test.cpp cpu/small_model_test.cpp
        cpu/large_graph_test.cpp cpu/llvm_failure_test.cpp cpu/saved_kernel_test.cpp cpu/winograd_test.cpp
    LIBRARIES backplane_cpu_provider backplane_interpreter backplane_passes)

find_program(LLVM_LLC llc REQUIRED)
find_program(LLVM_OBJDUMP llvm-objdump REQUIRED)
target_compile_definitions(cpu_tests PRIVATE LLVM_LLC="${LLVM_LLC}" LLVM_OBJDUMP="${LLVM_OBJDUMP}")

# These need the variables of test-devices.env, which tools/test writes.
add_executable(vulkan_tests vulkan/embedding_test.cpp)
target_include_directories(vulkan_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(vulkan_tests PRIVATE Backplane::backplane backplane_stand_ins Catch2::Catch2WithMain Threads::Threads)
add_dependencies(vulkan_tests backplane_vulkan)
add_test(NAME "vulkan: embedding"
         COMMAND bash -c [[source "$0" && exec "$1"]] ${PROJECT_BINARY_DIR}/test-devices.env $<TARGET_FILE:vulkan_tests>)
set_tests_properties("vulkan: embedding" PROPERTIES
    ENVIRONMENT "BACKPLANE_CACHE_LIMIT_MB=0;MESA_SHADER_CACHE_DISABLE=true"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")

backplane_add_tests(gpu_runtime NEEDS_DRIVER
    SOURCES gpu_runtime/embedding_test.cpp gpu_runtime/kernel_image_test.cpp
    LIBRARIES Backplane::backplane backplane_gpu_runtime backplane_stand_ins)
target_compile_definitions(gpu_runtime_tests PRIVATE VENDORS="${PROJECT_BINARY_DIR}/vendors")
add_dependencies(gpu_runtime_tests backplane_cuda backplane_hip backplane_level_zero)

backplane_add_tests(tpu NEEDS_DRIVER
    SOURCES tpu/embedding_test.cpp tpu/library_test.cpp tpu/options_test.cpp
    LIBRARIES Backplane::backplane backplane_tpu_provider backplane_stand_ins)
target_compile_definitions(tpu_tests PRIVATE XLA_CPU_PLUGIN="${PROJECT_BINARY_DIR}/xla/xla_cpu_pjrt.so")
add_dependencies(tpu_tests backplane_tpu)

backplane_add_tests(wasm NEEDS_DRIVER SOURCES wasm/sandbox_test.cpp LIBRARIES backplane_wasm_provider)
target_compile_definitions(wasm_tests PRIVATE WASMTIME="${PROJECT_BINARY_DIR}/vendors/libwasmtime.so")
