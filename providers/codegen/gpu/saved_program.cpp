#include "codegen/gpu/saved_program.hpp"

#include "codegen/halves.hpp"

namespace backplane::codegen {

template <>
constexpr auto members_of<gpu::LibraryProduct> = std::tuple{&gpu::LibraryProduct::factors,
                                                            &gpu::LibraryProduct::precision,
                                                            &gpu::LibraryProduct::is_left_transposed,
                                                            &gpu::LibraryProduct::is_right_transposed,
                                                            &gpu::LibraryProduct::has_bias,
                                                            &gpu::LibraryProduct::has_addend,
                                                            &gpu::LibraryProduct::has_relu};
template <>
constexpr auto members_of<gpu::Step> =
    std::tuple{&gpu::Step::shader,      &gpu::Step::product,    &gpu::Step::operands,     &gpu::Step::written,
               &gpu::Step::arguments,   &gpu::Step::workgroups, &gpu::Step::merges_up_to, &gpu::Step::phase,
               &gpu::Step::description, &gpu::Step::origins,    &gpu::Step::checks,       &gpu::Step::saving,
               &gpu::Step::work};
template <>
constexpr auto members_of<gpu::Shader> =
    std::tuple{&gpu::Shader::source, &gpu::Shader::threads, &gpu::Shader::uses_subgroups};
template <>
constexpr auto members_of<gpu::IndexedAxis> =
    std::tuple{&gpu::IndexedAxis::extent, &gpu::IndexedAxis::indices, &gpu::IndexedAxis::origins};

}  // namespace backplane::codegen

namespace backplane::codegen::gpu {
namespace {

/// No GPU has a larger workgroup.
constexpr std::int64_t most_threads = 1024;

/// See `LibraryProduct` for the operands and arguments.
bool is_whole_product(const Step& step) {
    const LibraryProduct& product = step.product.value();
    const std::size_t matrices = 3U + (product.has_bias ? 1U : 0U) + (product.has_addend ? 1U : 0U);
    const bool has_known_types = (product.factors == DataType::f32 || is_half(product.factors)) &&
                                 product.precision >= Precision::model &&
                                 product.precision <= Precision::int8;
    return has_known_types && step.operands.size() == matrices + 1 &&
           step.arguments.size() == 4 + (3 * matrices);
}

void restore_step(Step& step, const RestoredGraph& graph, std::size_t shaders) {
    bool has_faults = false;
    for (Operand& operand : step.operands) {
        has_faults = has_faults || operand.kind == Operand::Kind::fault;
        expect_well_formed(operand.kind == Operand::Kind::tensor || operand.kind == Operand::Kind::fault);
        graph.renumber(operand);
    }
    for (ValueId& value : step.written) graph.renumber(value);
    expect_well_formed(step.phase <= Phase::run && has_faults != step.checks.empty());
    expect_well_formed(step.product ? is_whole_product(step) : step.shader < shaders);
}

}  // namespace

void write_program(ArchiveWriter& archive, const Program& program, std::size_t subgraph_values) {
    archive.write_each(save_graph(program.graph, subgraph_values, values_in_use(program.steps)),
                       program.symbols, program.shaders, program.steps, program.narrow_counts,
                       program.indexed_axes);
}

Program read_program(ArchiveReader& archive, const Graph& subgraph) {
    Program program;
    RestoredGraph graph(archive.read<SavedGraph>(), subgraph);
    archive.fill_each(program.symbols, program.shaders, program.steps, program.narrow_counts,
                      program.indexed_axes);
    archive.expect_end();
    for (const Shader& shader : program.shaders)
        expect_well_formed(shader.threads > 0 && shader.threads <= most_threads);
    for (Step& step : program.steps) restore_step(step, graph, program.shaders.size());
    program.graph = std::move(graph).finish();
    return program;
}

}  // namespace backplane::codegen::gpu
