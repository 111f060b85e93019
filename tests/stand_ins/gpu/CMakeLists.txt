# Each stands in for a vendor's driver and its other libraries.
function(add_gpu_stand_in name)
    add_library(stand_in_${name} MODULE blocks.cpp compiler.cpp driver.cpp machine.cpp)
    target_include_directories(stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR}/providers)
    target_link_libraries(stand_in_${name} PRIVATE Backplane::headers ${CMAKE_DL_LIBS})
    target_compile_definitions(stand_in_${name} PRIVATE ${ARGN}
        HOST_COMPILER="${CMAKE_CXX_COMPILER}" PRELUDES="${CMAKE_CURRENT_SOURCE_DIR}")
    # It runs every thread of every kernel.
    target_compile_options(stand_in_${name} PRIVATE -O2)
    set_target_properties(stand_in_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(backplane_stand_ins stand_in_${name})
endfunction()
add_gpu_stand_in(cuda PCI_BUS="ffff:01")
target_sources(stand_in_cuda PRIVATE cublas_lt.cpp nvml.cpp)
add_gpu_stand_in(hip PCI_BUS="ffff:02" AS_HIP)
