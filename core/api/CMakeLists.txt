add_library(backplane SHARED builder_api.cpp compile_api.cpp conformance_api.cpp context_api.cpp model_api.cpp
    operators_api.cpp profile_api.cpp runtime_api.cpp tensor_api.cpp value_api.cpp)
add_library(Backplane::backplane ALIAS backplane)
target_link_libraries(backplane PUBLIC Backplane::headers PRIVATE backplane_conformance backplane_runtime)
add_dependencies(backplane backplane_kernel_server)
target_compile_definitions(backplane PRIVATE BACKPLANE_VERSION="${PROJECT_VERSION}")

# It carries its own C++ runtime and shows only the C API, so it loads into any process.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
_backplane_link_self_contained(backplane)
target_link_options(backplane PRIVATE LINKER:--version-script=${exports})
# The ABI only grows, so its number never changes.
set_target_properties(backplane PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports})
