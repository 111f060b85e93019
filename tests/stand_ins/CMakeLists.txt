include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# Linking to this builds the stand-ins, and names the folder that holds sim/, plain_c/ and faulty/.
add_library(backplane_stand_ins INTERFACE)
target_compile_definitions(backplane_stand_ins INTERFACE BACKPLANE_STAND_INS="${CMAKE_CURRENT_BINARY_DIR}")

backplane_add_plugin(stand_in_sim NAME sim VERSION 1.2.3 DESCRIPTION "A \"simulated\" accelerator"
    OUTPUT_DIRECTORY sim SOURCES sim.cpp)
backplane_add_plugin(stand_in_plain_c NAME plain_c VERSION 1.0.0 OUTPUT_DIRECTORY plain_c SOURCES plain_c.c)
add_dependencies(backplane_stand_ins stand_in_sim stand_in_plain_c)
backplane_add_plugin(stand_in_reads_onnx NAME reads_onnx VERSION 1.0.0 OUTPUT_DIRECTORY reads_onnx
    SOURCES reads_onnx.cpp)

foreach(fault incomplete missing_library no_plugin too_new)
    backplane_add_plugin(stand_in_${fault} NAME ${fault} VERSION 1.0.0 OUTPUT_DIRECTORY faulty SOURCES faulty.c)
    target_compile_definitions(stand_in_${fault} PRIVATE FAULT_${fault})
    add_dependencies(backplane_stand_ins stand_in_${fault})
endforeach()
target_link_options(stand_in_no_plugin PRIVATE LINKER:--undefined-version)

# A driver that is there when the plugin is linked, but on no path when it is loaded.
add_library(absent_driver SHARED faulty.c)
target_link_libraries(absent_driver PRIVATE Backplane::headers)
target_compile_definitions(absent_driver PRIVATE FAULT_driver)
set_target_properties(absent_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY hidden)
target_link_libraries(stand_in_missing_library PRIVATE absent_driver)
set_target_properties(stand_in_missing_library PROPERTIES SKIP_BUILD_RPATH ON)
