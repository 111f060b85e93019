#pragma once

#include "codegen/gpu/target.hpp"
#include "codegen/operand.hpp"
#include "codegen/phase.hpp"
#include "codegen/savings.hpp"
#include "codegen/work.hpp"

namespace backplane::codegen::gpu {

/// The runs that the first step of a sort leaves.
inline constexpr std::int64_t sort_block = 128;
/// Symbols that only a step that merges has: the length of the runs so far, and 0 or 1 in turns.
inline constexpr std::string_view merged_run_symbol = "run";
inline constexpr std::string_view merged_half_symbol = "half";

/// 1 where a vendor's library takes the products that are offered to it, and 0 where shaders must.
inline constexpr std::string_view library_symbol = "library";

/// A product into f32 that a library computes in one call.
struct LibraryProduct {
    // The step's arguments are the numbers of batches, rows, columns and the depth. Its operands are the left
    // and right factors, the result, any bias, any addend, and last a workspace. Each but that has three more
    // arguments: its offset, and the strides between its batches and between its rows as they are stored.

    DataType factors = DataType::f32;
    Precision precision = Precision::model;  ///< What they may be rounded to.
    bool is_left_transposed = false;
    bool is_right_transposed = false;
    bool has_bias = false;    ///< One row, which is added to each.
    bool has_addend = false;  ///< Of the result's shape.
    bool has_relu = false;    ///< After both.
};

/// One dispatch of a shader, or one call of a library.
struct Step {
    std::size_t shader = 0;                 ///< An index into `Program::shaders`.
    std::optional<LibraryProduct> product;  ///< Instead of a shader.
    std::vector<Operand> operands;          ///< Tensors, and perhaps faults.
    std::vector<ValueId> written;
    std::vector<Dim> arguments;
    Dim workgroups;
    /// It is repeated, an even number of times, until runs that double from `sort_block` are this long.
    /// With 0 it runs once.
    Dim merges_up_to;
    Phase phase = Phase::run;
    std::string description;
    std::vector<Origin> origins;
    std::vector<std::vector<Origin>> checks;  ///< What each `IndexFault` stands for.
    Saving saving;                            ///< In the original's symbols.
    Work work;
};

/// Indices that are out of range become 0 until the run has ended and fails. That is in range unless the axis
/// is empty, so such a run must not start.
struct IndexedAxis {
    Dim extent;
    Dim indices;
    std::vector<Origin> origins;
};

struct Shader {
    std::string source;
    std::int64_t threads = 0;     ///< Of a workgroup.
    bool uses_subgroups = false;  ///< They must all be full, and of the target's size.
};

struct Program {
    /// It has more values than the subgraph, and symbols of its own. Its only nodes are the constants that
    /// steps read.
    Graph graph;
    std::vector<std::string> symbols;  ///< Their names, in the order of the original's.
    std::vector<Shader> shaders;       ///< Steps that have the same code share one.
    std::vector<Step> steps;
    std::vector<Dim> narrow_counts;  ///< Numbers of elements that shaders count through in 32 bits.
    std::vector<IndexedAxis> indexed_axes;
};

/// Leaves room for rounding up to whole workgroups and tiles.
inline constexpr std::int64_t largest_narrow_count = INT32_MAX - (1 << 16);

/// Spells a function for workgroups of `threads`.
using Printer = std::function<std::string(const ir::Function& function, std::int64_t threads)>;

/// Schedules a subgraph of nodes that `support_for` takes.
Program generate_program(Graph subgraph, Tuning tuning, const Printer& print);

/// Once the subgraph's weights are on the device. Their nodes stay, to say that the values are fixed.
inline void release_weights(Program& program, std::size_t subgraph_values) {
    for (Node& constant : program.graph.nodes) {
        if (constant.output() < subgraph_values) constant.weight = nullptr;
    }
}

}  // namespace backplane::codegen::gpu
