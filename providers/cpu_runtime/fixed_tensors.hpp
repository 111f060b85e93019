#pragma once

#include <backplane/sdk/owned_buffer.hpp>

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
    [[nodiscard]] std::uint64_t owned_bytes() const { return lasting_ ? lasting_->get().size : 0; }

private:
    /// A value and, for a reordered constant, its order.
    using Key = std::pair<ValueId, codegen::AxisOrder>;

    [[nodiscard]] std::set<ValueId> read_later(const codegen::cpu::Program& program) const;
    [[nodiscard]] std::int64_t bytes_of(const codegen::cpu::Program& program, ValueId value) const;
    /// Gives memory to the results of this phase that are `kept`, and to the `copies` of weights.
    void place_lasting(const codegen::cpu::Program& program, const std::set<ValueId>& kept,
                       const std::set<Key>& copies);
    void copy_weight(const codegen::cpu::Program& program, const Key& copy);
    void run_steps(const codegen::cpu::Program& program, const LoadedCode& code, const Services& services);

    codegen::Phase phase_;
    SymbolValues symbols_;
    DeviceMemory& memory_;
    std::optional<OwnedBuffer> lasting_;  ///< One block for all, however many they are.
    std::map<ValueId, Weight> weights_;
    std::map<Key, void*> addresses_;
};

}  // namespace backplane::cpu_runtime
