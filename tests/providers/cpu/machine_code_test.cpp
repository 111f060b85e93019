#include <filesystem>
#include <fstream>
#include <sstream>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/cpu/program.hpp"
#include "cpu_runtime/llvm_compiler.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

/// What a program prints when it reads `input`.
std::string output_of(std::vector<std::string> command, const std::string& input) {
    const std::string given = std::filesystem::temp_directory_path() / concatenate("backplane-", getpid());
    const std::string printed = given + ".out";
    std::ofstream(given, std::ios::binary) << input;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, given.c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, printed.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRWXU);

    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, arguments[0], &files, nullptr, arguments.data(), environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&files);
    std::ostringstream output;
    output << std::ifstream(printed).rdbuf();
    std::filesystem::remove(given);
    std::filesystem::remove(printed);
    CHECK(status == 0);
    return output.str();
}

}  // namespace

TEST_CASE("the code for AVX-512, VNNI, AMX and NEON compiles for those processors") {
    using Signs = std::optional<codegen::ir::ByteSigns>;
    const auto [triple, processor, vector_bytes, signs, instruction] =
        GENERATE(table<std::string, std::string, int, Signs, std::string>(
            {{"x86_64-linux-gnu", "x86-64-v4", 64, std::nullopt, "vpmaddwd"},
             {"x86_64-linux-gnu", "icelake-server", 64, Signs::value_type::unsigned_by_signed, "vpdpbusd"},
             {"x86_64-linux-gnu", "alderlake", 32, Signs::value_type::unsigned_by_signed, "vpdpbusd"},
             {"x86_64-linux-gnu", "x86-64-v4", 64, Signs::value_type::unsigned_by_small, "vpmaddubsw"},
             {"x86_64-linux-gnu", "sapphirerapids", 64, Signs::value_type::unsigned_by_signed, "tdpbusd"},
             {"x86_64-linux-gnu", "sapphirerapids", 64, Signs::value_type::unsigned_by_signed, "tdpbf16ps"},
             {"aarch64-linux-gnu", "generic", 16, std::nullopt, "fmla"},
             {"aarch64-linux-gnu", "neoverse-n1", 16, Signs::value_type::signed_by_signed, "sdot"}}));
    bool uses_instruction = false;
    const codegen::cpu::Machine machine{.vector_bytes = vector_bytes,
                                        .vector_registers = vector_bytes == 32 ? 16 : 32,
                                        .abilities = {true, triple.starts_with("x86"), signs.has_value()},
                                        .byte_products = signs,
                                        .has_matrix_unit = processor == "sapphirerapids"};
    Sketch wide;
    const ValueId x = wide.tensor({Dim::symbol("rows"), 256});
    wide.give(wide.apply(Op::dot, {x, wide.weight({256, 256})}));
    const ValueId ragged = wide.apply(Op::dot, {wide.tensor({23, 40}), wide.weight({40, 70})});
    wide.give(wide.apply(Op::erf, {wide.apply(Op::exp, {ragged})}));
    wide.give(wide.convolve({wide.tensor({1, 64, 24, 24}), wide.weight({64, 64, 3, 3})}, 1, 1));
    const ValueId small =
        wide.pointwise(Op::shift_right, {wide.codes(DataType::i8, {64, 64}), wide.scalar(DataType::i8, 1)});
    const ValueId bytes = wide.cast(wide.tensor({9, 64}, DataType::u8), DataType::i32);
    wide.give(wide.apply(Op::dot, {bytes, wide.cast(small, DataType::i32)}));
    for (const Precision precision :
         {Precision::model, instruction == "tdpbf16ps" ? Precision::bf16 : Precision::fp16,
          Precision::int8}) {
        for (const std::string& function :
             codegen::cpu::generate_program(wide.graph(), {.machine = machine, .precision = precision}, false)
                 .functions) {
            const std::string assembly =
                output_of({LLVM_LLC, "-mtriple=" + triple, "-mcpu=" + processor}, function);
            uses_instruction = uses_instruction || assembly.find(instruction) != std::string::npos;
        }
    }
    CHECK(uses_instruction);
}

#if defined(__x86_64__)
TEST_CASE("the inner loop of a register tile keeps its vectors in registers") {
    const InstructionSet set = portable_instruction_set(GENERATE("avx2", "avx512"));
    Sketch sketch;
    const ValueId x = sketch.tensor({Dim::symbol("rows"), 384});
    sketch.give(sketch.apply(Op::dot, {x, sketch.weight({384, GENERATE(256, 1536)})}));
    const auto program = codegen::cpu::generate_program(sketch.graph(), {.machine = set.machine}, false);
    int multiply_adds = 0;
    for (const std::string& object : compile_modules(program.functions, set, 2, {})) {
        std::istringstream listing(output_of({LLVM_OBJDUMP, "--disassemble", "-"}, object));
        // Such a loop runs from its prefetch to the next jump.
        bool is_inside = false;
        for (std::string line; std::getline(listing, line);) {
            const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
            is_inside = has("prefetch") || (is_inside && !has("\tj"));
            if (is_inside && has("vfmadd")) ++multiply_adds;
            if (is_inside && has("mm") && has("%rsp")) FAIL(set.name << " spills: " << line);
        }
    }
    CHECK(multiply_adds >= 48);
}
#endif

}  // namespace backplane::cpu::testing
