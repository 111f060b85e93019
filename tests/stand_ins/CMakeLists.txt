include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# Linking to this builds the stand-ins, and names the folder that holds theirs and the one of the C example.
add_library(backplane_stand_ins INTERFACE)
target_compile_definitions(backplane_stand_ins INTERFACE
    BACKPLANE_STAND_INS="${CMAKE_CURRENT_BINARY_DIR}" BACKPLANE_C_EXAMPLE="$<TARGET_FILE_DIR:c_example>")

backplane_add_plugin(stand_in_sim NAME sim VERSION 1.2.3 DESCRIPTION "A \"simulated\" accelerator"
    OUTPUT_DIRECTORY sim SOURCES sim.cpp)
add_dependencies(backplane_stand_ins stand_in_sim c_example)
backplane_add_plugin(stand_in_reads_onnx NAME reads_onnx VERSION 1.0.0 OUTPUT_DIRECTORY reads_onnx
    SOURCES reads_onnx.cpp)

backplane_add_plugin(stand_in_custom NAME custom VERSION 1.0.0 OUTPUT_DIRECTORY custom SOURCES custom.cpp)

# What `backplane conform` must catch. A variable chooses the fault, so it is compiled once.
backplane_add_plugin(stand_in_flawed NAME flawed VERSION 1.0.0 OUTPUT_DIRECTORY flawed SOURCES flawed/plugin.cpp)

add_subdirectory(gpu)
add_subdirectory(isolation)
add_subdirectory(level_zero)

add_library(stand_in_vulkan_loader MODULE vulkan_loader.cpp)
target_include_directories(stand_in_vulkan_loader SYSTEM PRIVATE ${BACKPLANE_VULKAN_INCLUDE_DIR})
target_compile_definitions(stand_in_vulkan_loader PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(stand_in_vulkan_loader PRIVATE Backplane::headers ${CMAKE_DL_LIBS})
set_target_properties(stand_in_vulkan_loader PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(backplane_stand_ins stand_in_vulkan_loader)

add_library(stand_in_pjrt MODULE pjrt.cpp)
target_include_directories(stand_in_pjrt SYSTEM PRIVATE ${BACKPLANE_PJRT_INCLUDE_DIR})
target_link_libraries(stand_in_pjrt PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_pjrt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(backplane_stand_ins stand_in_pjrt)

add_library(stand_in_failing_disk MODULE failing_disk.c)
set_target_properties(stand_in_failing_disk PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(fault incomplete missing_library no_plugin too_new)
    backplane_add_plugin(stand_in_${fault} NAME ${fault} VERSION 1.0.0 OUTPUT_DIRECTORY faulty SOURCES faulty.c)
    target_compile_definitions(stand_in_${fault} PRIVATE FAULT_${fault})
    add_dependencies(backplane_stand_ins stand_in_${fault})
endforeach()
target_link_options(stand_in_no_plugin PRIVATE LINKER:--undefined-version)

# Each of these shows a real plugin to the host, or the host to it, with the structs of another release.
function(add_resized_plugin name release wrapped)
    backplane_add_plugin(stand_in_${name} NAME ${name} VERSION 1.0.0 OUTPUT_DIRECTORY resized SOURCES resized.c)
    target_compile_definitions(stand_in_${name} PRIVATE WRAPPED="$<TARGET_FILE:${wrapped}>" RELEASE=${release})
    target_link_libraries(stand_in_${name} PRIVATE ${CMAKE_DL_LIBS})
    add_dependencies(stand_in_${name} ${wrapped})
endfunction()
add_resized_plugin(oldest_plugin oldest_plugin c_example)
add_resized_plugin(older_plugin older_plugin stand_in_sim)
add_resized_plugin(newer_plugin newer_plugin stand_in_sim)
add_resized_plugin(older_host older_host template_plugin)
add_resized_plugin(newer_host newer_host template_plugin)
add_resized_plugin(newer_operators newer_plugin stand_in_custom)

# A driver that is there when the plugin is linked, but on no path when it is loaded.
add_library(absent_driver SHARED faulty.c)
target_link_libraries(absent_driver PRIVATE Backplane::headers)
target_compile_definitions(absent_driver PRIVATE FAULT_driver)
set_target_properties(absent_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY hidden)
target_link_libraries(stand_in_missing_library PRIVATE absent_driver)
set_target_properties(stand_in_missing_library PROPERTIES SKIP_BUILD_RPATH ON)
