#include "codegen/gpu/opencl_c.hpp"

#include <fmt/format.h>

#include "codegen/gpu/c_printer.hpp"
#include "codegen/gpu/cleanup.hpp"

namespace backplane::codegen::gpu {
namespace {

constexpr std::array types = std::to_array<Dialect::TypeSpelling>({
    {DataType::boolean, "bool", "uchar", ""},
    {DataType::i8, "int", "char", ""},
    {DataType::i16, "int", "short", ""},
    {DataType::i32, "int", "int", ""},
    {DataType::i64, "long", "long", "l"},
    {DataType::u8, "uint", "uchar", "u"},
    {DataType::u16, "uint", "ushort", "u"},
    {DataType::u32, "uint", "uint", "u"},
    {DataType::u64, "ulong", "ulong", "ul"},
    {DataType::f32, "float", "float", "f", "as_float({})", "as_uint({})"},
    {DataType::f64, "double", "double", "", "as_double({})", "as_ulong({})"},
});

constexpr Dialect opencl{.types = types,
                         .cast = "({})({})",
                         .element = "{}[{}]",
                         .round = "rint({})",
                         .unrolled = "_Pragma(\"unroll\") ",
                         .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
                         .shuffle_xor = "intel_sub_group_shuffle_xor({}, {}u)",
                         .rolled = "_Pragma(\"nounroll\") ",
                         .helper = "static ",
                         .wraps_signed_integers = false};

}  // namespace

Target opencl_target(bool has_fp64) {
    return {.subgroup = opencl_subgroup,
            .shared_bytes = 48 << 10,
            .has_math_library = true,
            .has_int64 = true,
            .has_fp64 = has_fp64,
            .stores_8_bits = true,
            .stores_16_bits = true};
}

std::string print_opencl(const ir::Function& function, std::int64_t threads) {
    const PrintedBody body = print_body(function, opencl);
    const std::vector<bool> is_written = find_written_buffers(function);
    std::string parameters = "long workgroups";
    std::string declarations;
    for (const Declared& buffer : body.shared)
        declarations +=
            fmt::format("    local {} {}[{}];\n", opencl.of(buffer.element).held, buffer.name, buffer.count);
    for (const Declared& scalar : body.scalars) {
        parameters += fmt::format(", long given_{}", scalar.name);
        declarations +=
            fmt::format("    const {0} {1} = ({0})given_{1};\n", opencl.of(scalar.element).held, scalar.name);
    }
    for (std::size_t i = 0; const Declared& buffer : body.buffers)
        parameters += fmt::format(",\n    global {}{}* restrict {}", is_written[i++] ? "" : "const ",
                                  opencl.of(buffer.element).stored, buffer.name);
    // Without subgroups the compiler is free to choose their size, unless it is given SUBGROUP.
    const bool has_subgroups = uses_subgroups(function);
    const std::string thread =
        has_subgroups ? fmt::format("get_sub_group_id() * {}u + get_sub_group_local_id()", opencl_subgroup)
                      : "get_local_id(0)";
    return fmt::format(
        R"(#pragma OPENCL FP_CONTRACT OFF
{}
{}#ifdef SUBGROUP
__attribute__((intel_reqd_sub_group_size(SUBGROUP)))
#endif
__attribute__((reqd_work_group_size({}, 1, 1)))
kernel void {}({}) {{
{}    const uint workgroup = get_group_id(1) * get_num_groups(0) + get_group_id(0);
    if (workgroup >= workgroups) return;
    const uint thread = {};
{}}}
)",
        body.helpers, has_subgroups ? fmt::format("#define SUBGROUP {}\n", opencl_subgroup) : "", threads,
        opencl_kernel_name, parameters, declarations, thread, body.statements);
}

}  // namespace backplane::codegen::gpu
