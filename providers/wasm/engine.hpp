#pragma once

#include <array>
#include <memory>

#include "common/shared_library.hpp"

// Wasmtime's C API, which its package has no headers for. What is only handed back to it is opaque here, with
// room to spare.

namespace backplane::wasm {

using Handle = void*;
using Owned = std::unique_ptr<void, void (*)(Handle)>;

struct Opaque {
    std::array<std::uint64_t, 8> words{};
};

/// An import or an export.
struct Extern {
    static constexpr std::uint8_t shared_memory = 4;

    std::uint8_t kind = 0;
    Opaque of{};
};

struct Integer32 {
    std::uint8_t kind = 0;
    alignas(8) std::uint32_t value = 0;
    Opaque unused{};
};

struct alignas(16) RawArgument {
    std::uint32_t value = 0;
};

struct Text {
    std::size_t size = 0;
    char* data = nullptr;
};

// Our name, Wasmtime's, the result and the parameters. A `Handle` that nothing is created for is an error, or
// null.
// clang-format off
#define BACKPLANE_WASMTIME_FUNCTIONS(F) \
    F(new_config, wasm_config_new, Handle, ()) \
    F(allow_threads, wasmtime_config_wasm_threads_set, void, (Handle, bool)) \
    F(allow_shared_memory, wasmtime_config_shared_memory_set, void, (Handle, bool)) \
    F(compile_in_parallel, wasmtime_config_parallel_compilation_set, void, (Handle, bool)) \
    F(new_engine, wasm_engine_new_with_config, Handle, (Handle)) \
    F(delete_engine, wasm_engine_delete, void, (Handle)) \
    F(new_memory_type, wasmtime_memorytype_new, Handle, (std::uint64_t, bool, std::uint64_t, bool, bool, std::uint8_t, Handle*)) \
    F(delete_memory_type, wasm_memorytype_delete, void, (Handle)) \
    F(new_memory, wasmtime_sharedmemory_new, Handle, (Handle, Handle, Handle*)) \
    F(delete_memory, wasmtime_sharedmemory_delete, void, (Handle)) \
    F(memory_data, wasmtime_sharedmemory_data, std::byte*, (Handle)) \
    F(grow_memory, wasmtime_sharedmemory_grow, Handle, (Handle, std::uint64_t, std::uint64_t*)) \
    F(new_module, wasmtime_module_new, Handle, (Handle, const char*, std::size_t, Handle*)) \
    F(delete_module, wasmtime_module_delete, void, (Handle)) \
    F(new_store, wasmtime_store_new, Handle, (Handle, void*, void (*)(void*))) \
    F(delete_store, wasmtime_store_delete, void, (Handle)) \
    F(context_of, wasmtime_store_context, Handle, (Handle)) \
    F(new_instance, wasmtime_instance_new, Handle, (Handle, Handle, const Extern*, std::size_t, Opaque*, Handle*)) \
    F(find_export, wasmtime_instance_export_get, bool, (Handle, const Opaque*, const char*, std::size_t, Extern*)) \
    F(set_global, wasmtime_global_set, Handle, (Handle, const Opaque*, const Integer32*)) \
    F(call, wasmtime_func_call_unchecked, Handle, (Handle, const Opaque*, RawArgument*, std::size_t, Handle*)) \
    F(error_text, wasmtime_error_message, void, (Handle, Text*)) \
    F(delete_error, wasmtime_error_delete, void, (Handle)) \
    F(trap_text, wasm_trap_message, void, (Handle, Text*)) \
    F(delete_trap, wasm_trap_delete, void, (Handle)) \
    F(delete_text, wasm_byte_vec_delete, void, (Text*))
// clang-format on

struct Wasmtime {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define BACKPLANE_DECLARE(name, theirs, result, parameters) result(*name) parameters = nullptr;
    BACKPLANE_WASMTIME_FUNCTIONS(BACKPLANE_DECLARE)
#undef BACKPLANE_DECLARE

    static WantedLibrary wanted();
    /// Fails with `ErrorCode::unavailable`.
    Wasmtime();

    /// Throws if there is an error or a trap, and deletes them.
    void check(ErrorCode code, std::string_view action, Handle error, Handle trap = nullptr) const;
};

/// Any thread may use it.
class Engine : public Wasmtime {
public:
    Engine();

    [[nodiscard]] Handle handle() const { return handle_.get(); }

private:
    Owned handle_{nullptr, delete_engine};
};

}  // namespace backplane::wasm
