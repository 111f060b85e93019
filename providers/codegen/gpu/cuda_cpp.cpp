#include "codegen/gpu/cuda_cpp.hpp"

#include <fmt/format.h>

#include "codegen/gpu/c_printer.hpp"
#include "codegen/gpu/cleanup.hpp"

namespace backplane::codegen::gpu {
namespace {

using fmt::format;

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
            // Otherwise the loads of all trips are hoisted, and take every register.
            .rolled = "_Pragma(\"nounroll\") ",
            .helper = "static __device__ ",
            .wraps_signed_integers = false};
}

std::string print(const ir::Function& function, std::int64_t threads, const Dialect& dialect) {
    const PrintedBody body = print_body(function, dialect);
    const std::vector<bool> is_written = find_written_buffers(function);
    std::string parameters = "unsigned workgroups";
    for (const Declared& scalar : body.scalars)
        parameters += format(", {} {}", dialect.of(scalar.element).held, scalar.name);
    for (std::size_t i = 0; const Declared& buffer : body.buffers)
        parameters += format(",\n    {}{}* __restrict__ {}", is_written[i++] ? "" : "const ",
                             dialect.of(buffer.element).stored, buffer.name);
    std::string shared;
    for (const Declared& buffer : body.shared)
        shared +=
            format("    __shared__ {} {}[{}];\n", dialect.of(buffer.element).held, buffer.name, buffer.count);
    return format(R"({}{}
extern "C" __global__ void __launch_bounds__({}) {}({}) {{
{}    const unsigned workgroup = blockIdx.y * gridDim.x + blockIdx.x;
    if (workgroup >= workgroups) return;
    const unsigned thread = threadIdx.x;
{}}}
)",
                  type_names, body.helpers, threads, cuda_kernel_name, parameters, shared, body.statements);
}

}  // namespace

std::string print_cuda(const ir::Function& function, std::int64_t threads) {
    return print(function, threads, dialect_with("__shfl_xor_sync(0xffffffffu, {}, {})"));
}

std::string print_hip(const ir::Function& function, std::int64_t threads) {
    return print(function, threads, dialect_with("__shfl_xor({}, {})"));
}

}  // namespace backplane::codegen::gpu
