# tools/test links Intel's headers and PoCL here. Without them the tests that need the stand-in are skipped.
set(packages ${PROJECT_BINARY_DIR}/vendors)
file(GLOB headers CONFIGURE_DEPENDS ${packages}/intel/usr/include/level_zero/ze_ddi.h)
if(NOT headers)
    return()
endif()
file(REAL_PATH ${packages}/pocl pocl)

add_library(stand_in_level_zero MODULE commands.cpp devices.cpp kernels.cpp ocloc.cpp sysman.cpp)
target_include_directories(stand_in_level_zero SYSTEM PRIVATE ${packages}/intel/usr/include)
# After the toolchain's own, since that environment has a compiler's headers too.
target_compile_options(stand_in_level_zero PRIVATE "SHELL:-idirafter \"${packages}/pocl/include\"")
target_compile_definitions(stand_in_level_zero PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(stand_in_level_zero PRIVATE ${pocl}/lib/libOpenCL.so)
# PoCL leaves threads behind, so it must stay when the loader lets go of its drivers.
target_link_options(stand_in_level_zero PRIVATE LINKER:-z,nodelete)
set_target_properties(stand_in_level_zero PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(backplane_stand_ins stand_in_level_zero)
