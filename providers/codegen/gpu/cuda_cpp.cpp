#include "codegen/gpu/cuda_cpp.hpp"

#include <fmt/format.h>

#include "codegen/gpu/c_printer.hpp"
#include "codegen/gpu/cleanup.hpp"

namespace backplane::codegen::gpu {
namespace {

constexpr std::string_view type_names = R"(typedef signed char i8;
typedef unsigned char u8;
typedef unsigned short u16;
typedef long long i64;
typedef unsigned long long u64;
)";

constexpr std::array types = std::to_array<Dialect::TypeSpelling>({
    {DataType::boolean, "bool", "u8", ""},
    {DataType::i8, "int", "i8", ""},
    {DataType::i16, "int", "short", ""},
    {DataType::i32, "int", "int", ""},
    {DataType::i64, "i64", "i64", "ll"},
    {DataType::u8, "unsigned", "u8", "u"},
    {DataType::u16, "unsigned", "u16", "u"},
    {DataType::u32, "unsigned", "unsigned", "u"},
    {DataType::u64, "u64", "u64", "ull"},
    {DataType::f16, "f16", "", ""},
    {DataType::bf16, "bf16", "", ""},
    {DataType::f32, "float", "float", "f", "__uint_as_float({})", "__float_as_uint({})"},
    {DataType::f64, "double", "double", "", "__longlong_as_double(i64({}))", "__double_as_longlong({})"},
});

constexpr Dialect dialect_with(std::string_view shuffle_xor) {
    return {.types = types,
            .cast = "{}({})",
            .element = "{}[{}]",
            .round = "rint({})",
            .unrolled = "_Pragma(\"unroll\") ",
            .barrier = "__syncthreads();",
            .shuffle_xor = shuffle_xor,
            .fragment_steps = {"Sums {0} = {{}};", "const Left {0} = load_left({1} + {2}, {3});",
                               "const Right {0} = load_right({1} + {2}, {3});", "add_product({1}, {2}, {3});",
                               "store_sums({1} + {2}, {3}, {4});"},
            // Otherwise the loads of all trips are hoisted, and take every register.
            .rolled = "_Pragma(\"nounroll\") ",
            .helper = "static __device__ ",
            .wraps_signed_integers = false};
}

}  // namespace

Target Architecture::target() const {
    Target target{.subgroup = subgroup,
                  .shared_bytes = 48 << 10,
                  .has_math_library = true,
                  .has_int64 = true,
                  .has_fp64 = true,
                  .stores_8_bits = true,
                  .stores_16_bits = true};
    for (const auto& [precision, unit] : matrix_units) target.fragments.emplace(precision, unit.shape);
    return target;
}

std::string Architecture::print(Precision precision, const ir::Function& function,
                                std::int64_t threads) const {
    const Dialect dialect = dialect_with(shuffle_xor);
    const bool has_fragments =
        std::ranges::count(function.code, ir::Opcode::fragment, &ir::Instruction::opcode) != 0;
    const MatrixUnit* unit = has_fragments ? &matrix_units.at(precision) : nullptr;
    const std::string alignment = unit != nullptr ? fmt::format("alignas({}) ", unit->shape.alignment) : "";
    const PrintedBody body = print_body(function, dialect);
    const std::vector<bool> is_written = find_written_buffers(function);
    std::string parameters = "unsigned workgroups";
    for (const Declared& scalar : body.scalars)
        parameters += fmt::format(", {} {}", dialect.of(scalar.element).held, scalar.name);
    for (std::size_t i = 0; const Declared& buffer : body.buffers)
        parameters += fmt::format(",\n    {}{}* __restrict__ {}", is_written[i++] ? "" : "const ",
                                  dialect.of(buffer.element).stored, buffer.name);
    std::string shared;
    for (const Declared& buffer : body.shared)
        shared += fmt::format("    {}__shared__ {} {}[{}];\n", alignment, dialect.of(buffer.element).held,
                              buffer.name, buffer.count);
    return fmt::format(R"({}{}{}
extern "C" __global__ void __launch_bounds__({}) {}({}) {{
{}    const unsigned workgroup = blockIdx.y * gridDim.x + blockIdx.x;
    if (workgroup >= workgroups) return;
    const unsigned thread = threadIdx.x;
{}}}
)",
                       type_names, unit != nullptr ? unit->source : "", body.helpers, threads,
                       cuda_kernel_name, parameters, shared, body.statements);
}

}  // namespace backplane::codegen::gpu
