#pragma once

#include "codegen/gpu/program.hpp"
#include "codegen/saved_program.hpp"

namespace backplane::codegen::gpu {

/// Leaves out the subgraph's weights. The values after `subgraph_values` are the generator's own.
void write_program(ArchiveWriter& archive, const Program& program, std::size_t subgraph_values);
/// Fails unless all that its steps refer to is there.
Program read_program(ArchiveReader& archive, const Graph& subgraph);

}  // namespace backplane::codegen::gpu
