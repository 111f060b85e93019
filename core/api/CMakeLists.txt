add_library(backplane SHARED builder_api.cpp conformance_api.cpp execution_api.cpp model_api.cpp operators_api.cpp
    profile_api.cpp runtime_api.cpp tensor_api.cpp value_api.cpp)
add_library(Backplane::backplane ALIAS backplane)
target_link_libraries(backplane PUBLIC Backplane::headers PRIVATE backplane_conformance backplane_runtime)
add_dependencies(backplane backplane_kernel_server)
target_compile_definitions(backplane PRIVATE BACKPLANE_VERSION="${PROJECT_VERSION}")

# It carries its own C++ runtime and shows only the C API, so it loads into any process.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(backplane PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--gc-sections LINKER:--no-undefined LINKER:--version-script=${exports})
set_target_properties(backplane PROPERTIES
    SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
