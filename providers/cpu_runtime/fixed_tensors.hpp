#pragma once

#include <backplane/sdk/memory.hpp>

#include "cpu_runtime/step_runner.hpp"

namespace backplane::cpu_runtime {

/// Writes the elements of a tensor with its axes stored in `order`.
void copy_in_order(const std::byte* from, std::byte* to, const TensorType& type,
                   const codegen::AxisOrder& order);

/// The operands that are the same in every run: weights, and what earlier steps make of them. In the host's
/// memory, weights are read in place.
class FixedTensors {
public:
    /// Runs the setup steps. Keeps those of the program's weights that runs still read.
    FixedTensors(const codegen::cpu::Program& program, const LoadedCode& code, DeviceMemory& memory,
                 const Services& services);
    /// Runs the steps for sizing, and adds their results to `earlier`, which must outlive it.
    FixedTensors(const FixedTensors& earlier, SymbolValues symbols, const codegen::cpu::Program& program,
                 const LoadedCode& code, DeviceMemory& memory, const Services& services);

    /// Null if the operand is not one of them.
    [[nodiscard]] void* find(const codegen::Operand& operand) const;
    [[nodiscard]] std::uint64_t owned_bytes() const;

private:
    /// Frees the memory even if the constructor throws.
    struct Allocations {
        DeviceMemory& memory;
        std::vector<DeviceBuffer> buffers;

        std::byte* allocate(std::uint64_t size);
        ~Allocations();
    };

    [[nodiscard]] std::set<ValueId> read_later(const codegen::cpu::Program& program) const;
    [[nodiscard]] std::uint64_t bytes_of(const codegen::cpu::Program& program, ValueId value) const;
    void place_weights(const codegen::cpu::Program& program);
    void place_results(const codegen::cpu::Program& program);
    void reorder_constants(const codegen::cpu::Program& program);
    void run_steps(const codegen::cpu::Program& program, const LoadedCode& code, const Services& services);

    codegen::Phase phase_;
    SymbolValues symbols_;
    Allocations allocations_;
    std::map<ValueId, Weight> weights_;
    /// By value and, for a reordered constant, its order.
    std::map<std::pair<ValueId, codegen::AxisOrder>, void*> addresses_;
};

}  // namespace backplane::cpu_runtime
