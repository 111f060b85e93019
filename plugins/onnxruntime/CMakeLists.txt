# The execution provider. It gets ONNX Runtime's functions from its host, so it needs only the headers.
find_path(BACKPLANE_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED
          DOC "The folder of the headers of ONNX Runtime 1.24 to 1.26")
add_library(backplane_onnxruntime_headers INTERFACE)
target_include_directories(backplane_onnxruntime_headers SYSTEM INTERFACE ${BACKPLANE_ONNXRUNTIME_INCLUDE_DIR})

add_library(backplane_onnxruntime MODULE
    context_nodes.cpp device_memory.cpp factory.cpp graph_reader.cpp host.cpp options.cpp provider.cpp subgraph.cpp)
add_library(Backplane::onnxruntime ALIAS backplane_onnxruntime)
target_link_libraries(backplane_onnxruntime PRIVATE Backplane::backplane backplane_onnxruntime_headers)
target_compile_definitions(backplane_onnxruntime PRIVATE ORT_API_MANUAL_INIT)

# Like the plugins that it loads, it stays loaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
_backplane_link_self_contained(backplane_onnxruntime)
target_link_options(backplane_onnxruntime PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
set_target_properties(backplane_onnxruntime PROPERTIES
    EXPORT_NAME onnxruntime BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN" LINK_DEPENDS ${exports})
