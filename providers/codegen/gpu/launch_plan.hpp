#pragma once

#include "codegen/gpu/program.hpp"

namespace backplane::codegen::gpu {

/// Tensors start at multiples of this, which every API accepts.
inline constexpr std::uint64_t tensor_alignment = 256;

/// Where an operand is while the launches run.
struct Place {
    enum class Base : std::uint8_t {
        fixed,  ///< `number` is a constant, or the result of a setup step.
        input,  ///< `number` says which.
        output,
        scratch,  ///< `number` is an offset.
        faults,   ///< The same, into memory that starts as zeros and that the host reads afterwards.
    };

    Base base = Base::fixed;
    std::uint64_t number = 0;
    std::uint64_t bytes = 0;
};

struct Launch {
    const Step* step;
    std::int64_t workgroups;
    std::vector<std::int64_t> arguments;
    std::vector<Place> places = {};
    /// It must wait for the launches before it. Those between two such barriers may run at the same time.
    bool needs_barrier = false;
};

/// A program's setup, or its run for some sizes.
struct LaunchPlan {
    std::vector<Launch> launches;
    std::uint64_t scratch_bytes = 0;
    std::uint64_t fault_bytes = 0;

    /// Throws the first fault, if there is one.
    void report_faults(std::span<const std::byte> faults) const;
};

/// The constants, and those results of the setup, that runs read.
std::set<ValueId> find_lasting_values(const Program& program);

LaunchPlan plan_setup(const Program& program);
/// Fails if the shaders cannot handle these sizes.
LaunchPlan plan_run(const Program& program, const SymbolValues& symbols);

}  // namespace backplane::codegen::gpu
