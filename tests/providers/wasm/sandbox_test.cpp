#include "wasm/sandbox.hpp"

#include <csignal>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/sdk/owned_buffer.hpp>

#include "providers/cpu/expected_leaks.hpp"
#include "wasm/toolchain.hpp"

namespace backplane::wasm {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Machine {
    int has_library = setenv("BACKPLANE_WASMTIME", WASMTIME, 1);  // NOLINT(concurrency-mt-unsafe)
    Engine engine;
    LinearMemory memory{engine};
};

TEST_CASE_METHOD(Machine, "a store outside the memory is an error, and the code runs again afterwards") {
    // buffers[0][scalars[0]] = 7
    const std::string function = R"(
        define void @kernel(ptr %buffers, ptr %scalars) {
          %buffer = load ptr, ptr %buffers
          %index = load i64, ptr %scalars
          %place = getelementptr i8, ptr %buffer, i64 %index
          store i8 7, ptr %place
          ret void
        })";
    const auto code = load_into_sandbox(
        engine, memory,
        cpu_runtime::compile_modules({&function, 1}, instruction_set_named("simd128"), 2, {}));
    const OwnedBuffer buffer(memory, 4, 1);
    const auto store_at = [&](std::int64_t index) { code->call(0, {&buffer.get().handle, 1}, {&index, 1}); };
    CHECK(std::signal(SIGUSR2, SIG_DFL) == SIG_DFL);  // LLVM would have taken this one too.
    CHECK_THROWS_WITH(store_at(1 << 30), ContainsSubstring("out of bounds memory access"));
    store_at(3);
    CHECK(host_address<char>(buffer.get())[3] == 7);
}

TEST_CASE_METHOD(Machine, "code cannot call anything of the host's") {
    const std::string function = R"(
        declare i32 @getpid()
        define void @kernel(ptr %buffers, ptr %scalars) {
          call i32 @getpid()
          ret void
        })";
    const auto objects =
        cpu_runtime::compile_modules({&function, 1}, instruction_set_named("simd128"), 0, {});
    CHECK_THROWS_WITH(load_into_sandbox(engine, memory, objects),
                      ContainsSubstring("undefined symbol: getpid"));
}

TEST_CASE("a fatal error of the linker is an error, and it links again afterwards") {
    const std::string function = "define void @kernel(ptr %buffers, ptr %scalars) { ret void }";
    const auto objects =
        cpu_runtime::compile_modules({&function, 1}, instruction_set_named("simd128"), 2, {});
    const std::string module = link_module(objects, Memory::own);
    {
        [[maybe_unused]] const testing::ExpectedLeaks leaks;
        CHECK_THROWS_WITH(link_module({&module, 1}, Memory::own),
                          ContainsSubstring("not a relocatable wasm file"));
    }
    const bool is_as_before = link_module(objects, Memory::own) == module;
    CHECK(is_as_before);
}

TEST_CASE_METHOD(Machine, "the memory ends at 4 GiB, and what is freed is used again") {
    constexpr std::uint64_t most = std::uint64_t{3} << 30U;
    const DeviceBuffer first = memory.allocate(most, 256);
    CHECK_THROWS_WITH(memory.allocate(most / 2, 256), ContainsSubstring("ends at 4 GiB"));
    CHECK_THROWS_WITH(memory.allocate(UINT64_MAX, 256), ContainsSubstring("ends at 4 GiB"));
    memory.free(first);
    const OwnedBuffer second(memory, most, 256);
    CHECK(second.get().handle == first.handle);
    CHECK(memory.info().peak_allocated_bytes == most);
}

}  // namespace
}  // namespace backplane::wasm
