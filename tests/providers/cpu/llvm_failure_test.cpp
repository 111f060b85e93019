#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <llvm/Support/ErrorHandling.h>

#include "cpu/jit.hpp"
#include "cpu_runtime/llvm_compiler.hpp"
#include "providers/cpu/expected_leaks.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Of a function that stores the i32 `value` in its first buffer.
std::unique_ptr<const cpu_runtime::LoadedCode> load(std::string_view declaration, std::string_view value) {
    const std::string module = concatenate(declaration, R"(
        define void @kernel(ptr %buffers, ptr %scalars) {
          %buffer = load ptr, ptr %buffers
          %value = )",
                                           value, R"(
          store i32 %value, ptr %buffer
          ret void
        })");
    return load_native_code(
        cpu_runtime::compile_modules({&module, 1}, host_instruction_sets().front(), 2, {}));
}

}  // namespace

TEST_CASE("code that LLVM gives up on is an error, and other code compiles afterwards") {
    const auto [declaration, value, message] = GENERATE(table<std::string, std::string, std::string>(
        {{"", "call i32 @llvm.wasm.memory.size.i32(i32 0)", "LLVM failed: Cannot select"},
         {R"(declare i32 @forbidden() "dontcall-error")", "call i32 @forbidden()",
          "LLVM failed: call to forbidden"},
         {"declare i32 @getpid()", "call i32 @getpid()", "undefined symbol: getpid"}}));
    {
        [[maybe_unused]] const backplane::testing::ExpectedLeaks leaks;
        CHECK_THROWS_WITH(load(declaration, value), ContainsSubstring(message));
    }
    std::int32_t result = 0;
    void* const buffer = &result;
    load("", "add i32 3, 4")->call(0, {&buffer, 1}, {});
    CHECK(result == 7);
}

TEST_CASE("a lack of memory inside LLVM is an exception") {
    CHECK_THROWS_AS(llvm::report_bad_alloc_error("no memory"), std::bad_alloc);
}

TEST_CASE("bytes that are no object file are an error") {
    const cpu_runtime::ObjectFile object = "these are just some words";
    CHECK_THROWS_WITH(load_native_code({&object, 1}), ContainsSubstring("linking failed"));
}

}  // namespace backplane::cpu::testing
