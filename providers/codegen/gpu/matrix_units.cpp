#include "codegen/gpu/matrix_units.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backplane::codegen::gpu {
namespace {

using fmt::arg;

constexpr int sums_in_ptx = 8;

/// `pattern` for each of `count` numbers from `first` on.
std::string listed(std::string_view pattern, int count, int first = 0) {
    std::vector<std::string> items;
    for (int number = first; number < first + count; ++number)
        items.push_back(fmt::format(fmt::runtime(pattern), number));
    return fmt::format("{}", fmt::join(items, ", "));
}

/// PTX's `wmma` instructions, whose operands' registers hold the elements in an order of their own.
struct Wmma {
    std::string_view type;
    int depth;
    int registers;  ///< Of a factor.
    std::string_view product_types;

    /// tf32 is kept as f32, and the instruction would cut it off rather than round it.
    [[nodiscard]] bool rounds_after_loading() const { return type == "tf32"; }

    [[nodiscard]] std::string element_source() const {
        if (rounds_after_loading()) return {};
        return fmt::format(R"cuda(struct {0} {{
    u16 bits;
    {0}() = default;
    __device__ explicit {0}(float x) {{ asm("cvt.rn.{0}.f32 %0, %1;" : "=h"(bits) : "f"(x)); }}
}};
)cuda",
                           type);
    }

    [[nodiscard]] std::string load_source(std::string_view side, std::string_view operand,
                                          std::string_view order) const {
        constexpr std::string_view rounding =
            "    for (unsigned& part : factor.parts) asm(\"cvt.rna.tf32.f32 %0, %0;\" : \"+r\"(part));\n";
        return fmt::format(R"cuda(
static __device__ Left load_{}(const void* panel, unsigned stride) {{
    Left factor;
    asm volatile("wmma.load.{}.sync.aligned.{}.m16n16k{}.shared.{} {{{}}}, [%{}], %{};"
        : {}
        : "l"(__cvta_generic_to_shared(panel)), "r"(stride) : "memory");
{}    return factor;
}}
)cuda",
                           side, operand, order, depth, type, listed("%{}", registers), registers,
                           registers + 1, listed(R"("=r"(factor.parts[{}]))", registers),
                           rounds_after_loading() ? rounding : "");
    }

    [[nodiscard]] MatrixUnit unit() const {
        std::string source = fmt::format(
            R"cuda({element}typedef struct {{ unsigned parts[{registers}]; }} Left, Right;
struct Sums {{ float parts[{sum_count}]; }};
{loads}
static __device__ void add_product(Sums& sums, const Left& left, const Right& right) {{
    asm volatile("wmma.mma.sync.aligned.col.row.m16n16k{depth}.{types} {{{sums}}}, {{{left}}}, {{{right}}}, {{{sums}}};"
        : {changed_sums}
        : {given_left},
          {given_right});
}}

static __device__ void store_sums(float* results, unsigned stride, const Sums& sums) {{
    asm volatile("wmma.store.d.sync.aligned.row.m16n16k{depth}.shared.f32 [%8], {{{sums}}}, %9;"
        : : {given_sums},
          "l"(__cvta_generic_to_shared(results)), "r"(stride) : "memory");
}}
)cuda",
            arg("element", element_source()), arg("registers", registers), arg("sum_count", sums_in_ptx),
            arg("loads", load_source("left", "a", "col") + load_source("right", "b", "row")),
            arg("depth", depth), arg("types", product_types), arg("sums", listed("%{}", sums_in_ptx)),
            arg("left", listed("%{}", registers, sums_in_ptx)),
            arg("right", listed("%{}", registers, sums_in_ptx + registers)),
            arg("changed_sums", listed(R"("+f"(sums.parts[{}]))", sums_in_ptx)),
            arg("given_sums", listed(R"("f"(sums.parts[{}]))", sums_in_ptx)),
            arg("given_left", listed(R"("r"(left.parts[{}]))", registers)),
            arg("given_right", listed(R"("r"(right.parts[{}]))", registers)));
        return {{.rows = 16, .columns = 16, .depth = depth, .alignment = 32}, std::move(source)};
    }
};

/// AMD's instructions for 16 x 16 x 16. A lane has a run of the depth of line `lane % 16` of each factor, and
/// some rows of column `lane % 16` of the sums.
struct LaneLayout {
    int wave;
    int depth;  ///< A lane's share.
    std::string_view first_step;
    std::string_view row;  ///< Of a lane's `i`th sum.
    std::string_view f16_builtin;
    std::string_view bf16_builtin;
    std::string_view modifiers;

    [[nodiscard]] MatrixUnit unit(Precision precision) const {
        const bool is_f16 = precision == Precision::fp16;
        constexpr std::string_view f16 = R"hip(struct f16 {
    _Float16 held;
    f16() = default;
    __device__ explicit f16(float x) : held(x) {}
};)hip";
        constexpr std::string_view bf16 = R"hip(struct bf16 {
    short held;
    bf16() = default;
    __device__ explicit bf16(float x) {
        const unsigned bits = __float_as_uint(x);
        held = short(x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
    }
};)hip";
        std::string source = fmt::format(
            R"hip({element}
typedef {held} Left __attribute__((vector_size({depth} * 2)));
typedef Left Right;
typedef float Sums __attribute__((vector_size({sums} * 4)));

static __device__ Left load_left(const {type}* panel, unsigned stride) {{
    const unsigned lane = threadIdx.x % {wave};
    Left factor;
    for (int i = 0; i < {depth}; ++i) factor[i] = panel[({first_step} + i) * stride + lane % 16].held;
    return factor;
}}

static __device__ Right load_right(const {type}* panel, unsigned stride) {{ return load_left(panel, stride); }}

static __device__ void add_product(Sums& sums, Left left, Right right) {{
    sums = __builtin_amdgcn_{builtin}(left, right, sums{modifiers});
}}

static __device__ void store_sums(float* results, unsigned stride, Sums sums) {{
    const unsigned lane = threadIdx.x % {wave};
    for (int i = 0; i < {sums}; ++i) results[({row}) * stride + lane % 16] = sums[i];
}}
)hip",
            arg("element", is_f16 ? f16 : bf16), arg("type", is_f16 ? "f16" : "bf16"),
            arg("held", is_f16 ? "_Float16" : "short"), arg("depth", depth), arg("sums", 16 * 16 / wave),
            arg("wave", wave), arg("first_step", first_step), arg("row", row),
            arg("builtin", is_f16 ? f16_builtin : bf16_builtin), arg("modifiers", modifiers));
        return {{.rows = 16, .columns = 16, .depth = 16}, std::move(source)};
    }

    [[nodiscard]] MatrixUnits units() const {
        return {{Precision::fp16, unit(Precision::fp16)}, {Precision::bf16, unit(Precision::bf16)}};
    }
};

constexpr LaneLayout cdna{.wave = 64,
                          .depth = 4,
                          .first_step = "lane / 16 * 4",
                          .row = "lane / 16 * 4 + i",
                          .f16_builtin = "mfma_f32_16x16x16f16",
                          .bf16_builtin = "mfma_f32_16x16x16bf16_1k",
                          .modifiers = ", 0, 0, 0"};
constexpr LaneLayout rdna3{.wave = 32,
                           .depth = 16,
                           .first_step = "0",
                           .row = "2 * i + lane / 16",
                           .f16_builtin = "wmma_f32_16x16x16_f16_w32",
                           .bf16_builtin = "wmma_f32_16x16x16_bf16_w32",
                           .modifiers = ""};

}  // namespace

MatrixUnits cuda_matrix_units(int capability) {
    MatrixUnits units;
    if (capability >= 70) units[Precision::fp16] = Wmma{"f16", 16, 8, "f32.f32"}.unit();
    if (capability >= 80) {
        units[Precision::bf16] = Wmma{"bf16", 16, 4, "f32.bf16.bf16.f32"}.unit();
        units[Precision::tf32] = Wmma{"tf32", 8, 4, "f32.tf32.tf32.f32"}.unit();
    }
    return units;
}

MatrixUnits hip_matrix_units(std::string_view architecture) {
    if (architecture == "gfx90a" || architecture.starts_with("gfx94") || architecture == "gfx950")
        return cdna.units();
    return architecture.starts_with("gfx11") ? rdna3.units() : MatrixUnits();
}

}  // namespace backplane::codegen::gpu
