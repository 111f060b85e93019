#pragma once

#include "codegen/gpu/program.hpp"
#include "codegen/saved_program.hpp"

namespace backplane::codegen {

template <>
inline constexpr auto members_of<gpu::LibraryProduct> = std::tuple{&gpu::LibraryProduct::factors,
                                                                   &gpu::LibraryProduct::precision,
                                                                   &gpu::LibraryProduct::is_left_transposed,
                                                                   &gpu::LibraryProduct::is_right_transposed,
                                                                   &gpu::LibraryProduct::has_bias,
                                                                   &gpu::LibraryProduct::has_addend,
                                                                   &gpu::LibraryProduct::has_relu};
template <>
inline constexpr auto members_of<gpu::Step> =
    std::tuple{&gpu::Step::shader,      &gpu::Step::product,    &gpu::Step::operands,     &gpu::Step::written,
               &gpu::Step::arguments,   &gpu::Step::workgroups, &gpu::Step::merges_up_to, &gpu::Step::phase,
               &gpu::Step::description, &gpu::Step::origins,    &gpu::Step::checks,       &gpu::Step::saving,
               &gpu::Step::work};
template <>
inline constexpr auto members_of<gpu::Shader> =
    std::tuple{&gpu::Shader::source, &gpu::Shader::threads, &gpu::Shader::uses_subgroups};
template <>
inline constexpr auto members_of<gpu::IndexedAxis> =
    std::tuple{&gpu::IndexedAxis::extent, &gpu::IndexedAxis::indices, &gpu::IndexedAxis::origins};

namespace gpu {

/// Leaves out the subgraph's weights. The values after `subgraph_values` are the generator's own.
inline void write_program(ArchiveWriter& archive, const Program& program, std::size_t subgraph_values) {
    archive.write_each(save_graph(program.graph, subgraph_values, values_in_use(program.steps)),
                       program.symbols, program.shaders, program.steps, program.narrow_counts,
                       program.indexed_axes);
}

inline Program read_program(ArchiveReader& archive, const Graph& subgraph) {
    Program program;
    SavedGraph graph;
    archive.fill_each(graph, program.symbols, program.shaders, program.steps, program.narrow_counts,
                      program.indexed_axes);
    program.graph = restore_graph(std::move(graph), subgraph);
    return program;
}

}  // namespace gpu
}  // namespace backplane::codegen
