#include "codegen/gpu/glsl.hpp"

#include <fmt/format.h>

#include "codegen/gpu/c_printer.hpp"
#include "codegen/gpu/cleanup.hpp"

namespace backplane::codegen::gpu {
namespace {

constexpr std::array types = std::to_array<Dialect::TypeSpelling>({
    {DataType::boolean, "bool", "uint8_t", ""},
    {DataType::i8, "int", "int8_t", ""},
    {DataType::i16, "int", "int16_t", ""},
    {DataType::i32, "int", "int", ""},
    {DataType::i64, "int64_t", "int64_t", "l"},
    {DataType::u8, "uint", "uint8_t", "u"},
    {DataType::u16, "uint", "uint16_t", "u"},
    {DataType::u32, "uint", "uint", "u"},
    {DataType::u64, "uint64_t", "uint64_t", "ul"},
    {DataType::f16, "float16_t", "float16_t", "hf"},
    {DataType::f32, "float", "float", "", "uintBitsToFloat({})", "floatBitsToUint({})"},
    {DataType::f64, "double", "double", "lf", "uint64BitsToDouble({})", "doubleBitsToUint64({})"},
});

constexpr Dialect glsl{
    .types = types,
    .cast = "{}({})",
    .exact_float = "precise ",
    .element = "{}({})",
    .round = "roundEven({})",
    .unrolled = "[[unroll]] ",
    .barrier = "barrier();",
    .shuffle_xor = "subgroupShuffleXor({}, {}u)",
    .fragment_steps = {
        "Sums {0} = Sums(0.0);",
        "Left {0}; coopMatLoad({0}, {1}, uint({2}), uint({3}), gl_CooperativeMatrixLayoutColumnMajor);",
        "Right {0}; coopMatLoad({0}, {1}, uint({2}), uint({3}), gl_CooperativeMatrixLayoutRowMajor);",
        "{1} = coopMatMulAdd({2}, {3}, {1});",
        "coopMatStore({4}, {1}, uint({2}), uint({3}), gl_CooperativeMatrixLayoutRowMajor);"}};

constexpr std::size_t slot_bytes = 8;

/// They add a zero that only the host knows of.
constexpr std::string_view hiding_functions = R"(
int64_t hidden(int64_t x) { return x + int64_t(workgroups >> 31); }
uint64_t hidden(uint64_t x) { return x + uint64_t(workgroups >> 31); }
)";

/// An extension that is enabled but not used asks nothing of the device.
std::string extensions() {
    std::string text;
    for (const char* name :
         {"EXT_buffer_reference", "EXT_control_flow_attributes", "EXT_shader_8bit_storage",
          "EXT_shader_16bit_storage", "EXT_shader_explicit_arithmetic_types_int64",
          "EXT_shader_subgroup_extended_types_int64", "EXT_spirv_intrinsics", "KHR_shader_subgroup_shuffle"})
        text += fmt::format("#extension GL_{} : require\n", name);
    return text;
}

std::string fragment_types(const FragmentShape& shape) {
    return fmt::format(R"(#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define Left coopmat<float16_t, gl_ScopeSubgroup, {0}, {2}, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, {2}, {1}, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, {0}, {1}, gl_MatrixUseAccumulator>
)",
                       shape.rows, shape.columns, shape.depth);
}

/// The numbers are SPIR-V's, for the capability and the execution mode.
std::string execution_modes(const FloatControls& controls, int bits) {
    std::string text;
    const auto ask_for = [&](int capability, int mode, const char* name) {
        text += fmt::format("spirv_execution_mode(capabilities = [{}], {}, {});  // {}\n", capability, mode,
                            bits, name);
    };
    if (controls.special_values) ask_for(4466, 4461, "SignedZeroInfNanPreserve");
    if (controls.subnormals) ask_for(4464, 4459, "DenormPreserve");
    if (controls.nearest) ask_for(4467, 4462, "RoundingModeRTE");
    return text;
}

/// GLSL's subscripts have 32 bits, so a macro for each buffer works out an address in 64 where the device
/// can.
std::string parameters(const PrintedBody& body, const std::vector<bool>& is_written, bool has_int64) {
    std::size_t slots = 0;
    const auto slot = [&](std::string_view type, std::string_view name) {
        return fmt::format("    layout(offset = {}) {} {};\n", slot_bytes * slots++, type, name);
    };
    std::string numbers = slot("uint", "workgroups");
    for (const Declared& scalar : body.scalars) numbers += slot(glsl.of(scalar.element).held, scalar.name);
    std::string references;
    std::string addresses;
    std::string bindings;
    for (std::size_t i = 0; i < body.buffers.size(); ++i) {
        const auto& [name, element, count] = body.buffers[i];
        const std::string block = fmt::format("restrict {}buffer Buffer{} {{ {} at[]; }}",
                                              is_written[i] ? "" : "readonly ", i, glsl.of(element).stored);
        const std::string subscript = fmt::format("#define {}(i) buffer{}.at[int(i)]\n", name, i);
        bindings += fmt::format("layout(std430, binding = {}) {} buffer{};\n{}", i + 1, block, i, subscript);
        addresses += slot(fmt::format("Buffer{}", i), fmt::format("buffer{}", i));
        references += fmt::format("layout(std430, buffer_reference, buffer_reference_align = {}) {};\n",
                                  size_of(element), block);
        references +=
            has_int64
                ? fmt::format("#define {0}(i) Buffer{1}(uint64_t(buffer{1}) + uint64_t(i) * {2}ul).at[0]\n",
                              name, i, size_of(element))
                : subscript;
    }
    return fmt::format(
        "#ifdef {0}\n{1}#else\n{2}#endif\nlayout(std140, binding = 0) uniform Arguments {{\n{3}#ifdef "
        "{0}\n{4}#endif\n}};\n",
        glsl_address_macro, references, bindings, numbers, addresses);
}

}  // namespace

std::string print_glsl(const ir::Function& function, std::int64_t threads, const GlslTarget& device) {
    Dialect dialect = glsl;
    if (device.hides_wide_constants) dialect.wide_integer = "hidden({})";
    const PrintedBody body = print_body(function, dialect);
    const auto has = [&](const auto& wanted, const auto& part) {
        return std::ranges::count(function.code, wanted, part) != 0;
    };
    std::string text = "#version 460\n" + extensions();
    if (has(ir::Opcode::fragment, &ir::Instruction::opcode))
        text += fragment_types(device.target.fragments.at(Precision::fp16));
    text += execution_modes(device.f32, 32);
    if (has(DataType::f64, [](const ir::Instruction& instruction) { return instruction.type.element; }))
        text += execution_modes(device.f64, 64) +
                execution_modes({.subnormals = device.f64.subnormals && device.f16_follows_f64}, 16);
    text += fmt::format("\nlayout(local_size_x = {}) in;\n{}", threads,
                        parameters(body, find_written_buffers(function), device.target.has_int64));
    for (const Declared& shared : body.shared)
        text += fmt::format("shared {} {}[{}];\n", glsl.of(shared.element).held, shared.name, shared.count);
    if (device.hides_wide_constants) text += hiding_functions;
    // Vulkan does not say which threads make up a subgroup, so they are numbered by it.
    const std::string thread =
        uses_subgroups(function)
            ? fmt::format("gl_SubgroupID * {}u + gl_SubgroupInvocationID", device.target.subgroup)
            : "gl_LocalInvocationID.x";
    return text + body.helpers +
           fmt::format(R"(
void main() {{
    uint workgroup = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (workgroup >= workgroups) return;
    uint thread = {};
{}}}
)",
                       thread, body.statements);
}

}  // namespace backplane::codegen::gpu
