# LLVM is linked statically and hidden, so a plugin loads beside any other copy of it. The same goes
# for the compression libraries that LLVM refers to.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(LLVM 22.1 CONFIG REQUIRED)
if(TARGET zstd::libzstd_static)
    get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
    list(TRANSFORM support_libraries REPLACE "libzstd_shared" "libzstd_static")
    set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")
endif()

foreach(folder codegen common cpu_runtime cpu wasm gpu_runtime cuda hip level_zero tpu vulkan)
    add_subdirectory(${folder})
endforeach()
