#pragma once

#include "codegen/gpu/program.hpp"

namespace backplane::codegen::gpu {

/// Tensors start at multiples of this, which every API accepts.
inline constexpr std::uint64_t tensor_alignment = 256;

/// Where an operand is while the launches run.
struct Place {
    enum class Base : std::uint8_t {
        fixed,  ///< `number` is a constant, or a result that is kept for a later phase.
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

/// One phase of a program, for some sizes.
struct LaunchPlan {
    std::vector<Launch> launches;
    std::uint64_t scratch_bytes = 0;
    std::uint64_t fault_bytes = 0;

    /// Throws the first fault, if there is one.
    void report_faults(std::span<const std::byte> faults) const;
};

/// The results of a phase that later ones read. Constants count as results of the setup.
std::set<ValueId> find_lasting_values(const Program& program, Phase phase);

/// Fails if the shaders cannot handle these sizes. The setup needs none.
LaunchPlan plan_launches(const Program& program, Phase phase, const SymbolValues& symbols);

}  // namespace backplane::codegen::gpu
