# Backplane inside another project, through FetchContent or add_subdirectory. It needs newer compilers and
# libraries than most projects have, and shows only a C ABI. So its own script builds it with the pinned
# ones, and the project gets the targets that find_package would give.

set(Backplane_PREFIX ${PROJECT_BINARY_DIR}/prefix CACHE INTERNAL "Where Backplane is")
set(Backplane_PLUGIN_FOLDER lib/backplane/plugins CACHE INTERNAL "Where it searches, relative to that")
set(library ${Backplane_PREFIX}/lib/libbackplane.so.${PROJECT_VERSION_MAJOR})
set(provider ${Backplane_PREFIX}/lib/libbackplane_onnxruntime.so)
set(command ${Backplane_PREFIX}/bin/backplane)

set(patterns cmake/* core/* include/* plugins/exact/* plugins/onnxruntime/* providers/* tools/cli/*)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
add_custom_command(OUTPUT ${library} ${provider} ${command}
    COMMAND ${PROJECT_SOURCE_DIR}/tools/package install ${Backplane_PREFIX}
    COMMAND ${CMAKE_COMMAND} -E touch_nocreate ${library} ${provider} ${command}
    DEPENDS ${sources} COMMENT "Building Backplane with its pinned toolchain" USES_TERMINAL VERBATIM)
add_custom_target(backplane_product ALL DEPENDS ${library})

add_subdirectory(include)
add_library(Backplane::backplane SHARED IMPORTED GLOBAL)
set_target_properties(Backplane::backplane PROPERTIES
    IMPORTED_LOCATION ${library} IMPORTED_SONAME libbackplane.so.${PROJECT_VERSION_MAJOR}
    INTERFACE_LINK_LIBRARIES Backplane::headers)
add_library(Backplane::onnxruntime MODULE IMPORTED GLOBAL)
set_target_properties(Backplane::onnxruntime PROPERTIES IMPORTED_LOCATION ${provider})
add_executable(Backplane::command IMPORTED GLOBAL)
set_target_properties(Backplane::command PROPERTIES IMPORTED_LOCATION ${command})
foreach(target backplane onnxruntime command)
    add_dependencies(Backplane::${target} backplane_product)
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake)
install(DIRECTORY ${Backplane_PREFIX}/ DESTINATION . USE_SOURCE_PERMISSIONS)
