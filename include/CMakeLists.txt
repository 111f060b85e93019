add_library(backplane_headers INTERFACE)
add_library(Backplane::headers ALIAS backplane_headers)
set_target_properties(backplane_headers PROPERTIES EXPORT_NAME headers)
target_compile_features(backplane_headers INTERFACE cxx_std_20)
target_include_directories(backplane_headers INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
