#include "codegen/llvm_intrinsics.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace backplane::codegen {
namespace {

/// By the number of lanes.
const std::map<int, std::string> pair_intrinsics{
    {4, "x86.sse2.pmadd.wd"}, {8, "x86.avx2.pmadd.wd"}, {16, "x86.avx512.pmaddw.d.512"}};
const std::map<int, std::string> byte_pair_intrinsics{{8, "x86.avx2.pmadd.ub.sw"},
                                                      {16, "x86.avx512.pmaddubs.w.512"}};

const std::map<ir::MatrixStep, std::string_view> matrix_intrinsics{
    {ir::MatrixStep::acquire, "x86.ldtilecfg"},
    {ir::MatrixStep::release, "x86.tilerelease"},
    {ir::MatrixStep::clear, "x86.tilezero"},
    {ir::MatrixStep::load, "x86.tileloadd64"},
    {ir::MatrixStep::store, "x86.tilestored64"},
    {ir::MatrixStep::multiply_bytes, "x86.tdpbusd"},
    {ir::MatrixStep::multiply_halves, "x86.tdpbf16ps"},
};

}  // namespace

VectorIntrinsic product_intrinsic(const ir::Instruction& instruction) {
    const ir::Type words = instruction.type;
    const ir::Type halves{DataType::i16, words.lanes * 2};
    const ir::Type bytes{DataType::i8, words.lanes * 4};
    if (instruction.opcode == ir::Opcode::pair_products)
        return {pair_intrinsics.at(words.lanes), {halves, halves}, words};
    if (instruction.opcode == ir::Opcode::byte_pair_products)
        return {byte_pair_intrinsics.at(words.lanes), {bytes, bytes}, halves};
    const bool is_arms = instruction.immediate == static_cast<std::uint64_t>(ir::ByteSigns::signed_by_signed);
    return {
        is_arms ? "aarch64.neon.sdot.v4i32.v16i8" : fmt::format("x86.avx512.vpdpbusd.{}", words.lanes * 32),
        {words, bytes, bytes},
        words};
}

std::string_view matrix_intrinsic(ir::MatrixStep step) {
    return matrix_intrinsics.at(step);
}

std::string matrix_configuration() {
    // Palette 1. Each register's bytes per row are 16 bits from byte 16 on, and its rows a byte from 48 on.
    std::array<std::int64_t, 64> bytes{1};
    for (std::size_t matrix = 0; matrix < 8; ++matrix) {
        bytes.at(16 + (2 * matrix)) = ir::matrix_side * 4;
        bytes.at(48 + matrix) = ir::matrix_side;
    }
    return fmt::format("[64 x i8] [i8 {}]", fmt::join(bytes, ", i8 "));
}

}  // namespace backplane::codegen
