include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

llvm_map_components_to_libnames(llvm_libraries jitlink nativecodegen)

backplane_add_library(backplane_cpu_provider
    SOURCES code_pages.cpp jit.cpp processor.cpp provider.cpp sensors.cpp
    PUBLIC backplane_cpu_runtime backplane_provider_common
    PRIVATE ${llvm_libraries})

backplane_add_plugin(backplane_cpu NAME cpu VERSION ${PROJECT_VERSION} SURVIVES_FORK
    DESCRIPTION "Compiles models to native code for this processor" SOURCES plugin.cpp)
target_link_libraries(backplane_cpu PRIVATE backplane_cpu_provider)
target_link_options(backplane_cpu PRIVATE LINKER:--as-needed)
