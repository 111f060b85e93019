include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# lld's own package would bring in every back end, and the shared LLVM.
find_library(BACKPLANE_LLD_WASM liblldWasm.a HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(BACKPLANE_LLD_COMMON liblldCommon.a HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
llvm_map_components_to_libnames(llvm_libraries debuginfodwarf lto option webassemblycodegen)

# lld starts all of LLVM's back ends. Empty functions keep the others out of the plugin.
set(unused_back_ends "")
foreach(back_end IN LISTS LLVM_TARGETS_TO_BUILD)
    foreach(part AsmParser AsmPrinter Target TargetInfo TargetMC)
        if(NOT back_end STREQUAL "WebAssembly" OR part STREQUAL "AsmParser")
            string(APPEND unused_back_ends "void LLVMInitialize${back_end}${part}(void) {}\n")
        endif()
    endforeach()
endforeach()
file(CONFIGURE OUTPUT unused_back_ends.c CONTENT "${unused_back_ends}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS loader.mjs)
file(READ loader.mjs loader)
file(CONFIGURE OUTPUT generated/loader_text.hpp @ONLY
     CONTENT "#pragma once\n\ninline constexpr const char* loader_text = R\"loader(@loader@)loader\";\n")

backplane_add_library(backplane_wasm_provider
    SOURCES engine.cpp linear_memory.cpp provider.cpp sandbox.cpp standalone.cpp toolchain.cpp
    PUBLIC backplane_cpu_runtime backplane_provider_common
    PRIVATE ${BACKPLANE_LLD_WASM} ${BACKPLANE_LLD_COMMON} ${llvm_libraries} nlohmann_json::nlohmann_json)
target_sources(backplane_wasm_provider INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/unused_back_ends.c)
target_include_directories(backplane_wasm_provider PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

backplane_add_plugin(backplane_wasm NAME wasm VERSION ${PROJECT_VERSION} EXPORTS
    DESCRIPTION "Compiles models to WebAssembly, and runs them in Wasmtime's sandbox" SOURCES plugin.cpp)
target_link_libraries(backplane_wasm PRIVATE backplane_wasm_provider)
target_link_options(backplane_wasm PRIVATE LINKER:--as-needed)
