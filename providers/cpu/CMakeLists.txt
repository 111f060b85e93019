include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# LLVM is linked statically and hidden, so the plugin loads beside any other copy of it. The same goes
# for the compression libraries that LLVM refers to.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(LLVM 22.1 CONFIG REQUIRED)
if(TARGET zstd::libzstd_static)
    get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
    list(TRANSFORM support_libraries REPLACE "libzstd_shared" "libzstd_static")
    set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")
endif()
llvm_map_components_to_libnames(llvm_libraries asmparser nativecodegen orcjit passes)

backplane_add_library(backplane_cpu_provider
    SOURCES fixed_tensors.cpp jit.cpp kernel.cpp kernel_image.cpp processor.cpp provider.cpp sensors.cpp
            step_runner.cpp
    PUBLIC backplane_codegen backplane_provider_common
    PRIVATE ${llvm_libraries})
target_include_directories(backplane_cpu_provider SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

backplane_add_plugin(backplane_cpu NAME cpu VERSION ${PROJECT_VERSION} SURVIVES_FORK
    DESCRIPTION "Compiles models to native code for this processor" SOURCES plugin.cpp)
target_link_libraries(backplane_cpu PRIVATE backplane_cpu_provider)
target_link_options(backplane_cpu PRIVATE LINKER:--as-needed)
