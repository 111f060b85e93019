#pragma once

#include <set>

#include <backplane/graph/operations.hpp>
#include <backplane/sdk/arena.hpp>
#include <backplane/sdk/operation_kernel.hpp>

// Which calls a subgraph needs, and where their tensors are. Used by per_operation.hpp.

namespace backplane::detail::per_operation {

inline constexpr std::uint64_t tensor_alignment = 256;

struct Step {
    const Node* node;
    const OperationKernel* kernel;  ///< Null for a reshape or broadcast that is done by copying.
    std::vector<ValueId> operands;
};

struct Schedule {
    /// `kernels` has an entry for each node. `graph` must outlast this.
    Schedule(const Graph& graph, std::span<const OperationKernel* const> kernels)
        : owners(graph.values.size()) {
        std::iota(owners.begin(), owners.end(), ValueId{0});
        std::vector<bool> is_output(graph.values.size(), false);
        for (const ValueId output : graph.outputs) is_output[output] = true;
        const std::vector<const Node*> producers = producers_of(graph);
        for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
            const Node& node = graph.nodes[index];
            if (node.op == Op::constant) continue;
            if (node.op == Op::reshape && kernels[index] == nullptr && !is_output[node.output()]) {
                owners[node.output()] = owners[node.inputs[0]];
                continue;
            }
            steps.push_back({&node, kernels[index], node.inputs});
            if (kernels[index] == nullptr || !kernels[index]->broadcasts) continue;
            for (ValueId& operand : steps.back().operands) {
                while (producers[operand] != nullptr && producers[operand]->op == Op::broadcast)
                    operand = producers[operand]->inputs[0];
            }
        }
        drop_unread_steps(std::move(is_output));
    }

    std::vector<Step> steps;
    std::vector<ValueId> owners;  ///< By value: the one whose memory it is in. A reshape moves nothing.

private:
    void drop_unread_steps(std::vector<bool> is_read) {
        const auto is_unread = [&](const Step& step) {
            return std::ranges::none_of(step.node->outputs,
                                        [&](ValueId value) -> bool { return is_read[value]; });
        };
        for (std::size_t index = steps.size(); index-- > 0;) {
            if (is_unread(steps[index])) continue;
            for (const ValueId operand : steps[index].operands) is_read[owners[operand]] = true;
        }
        std::erase_if(steps, is_unread);
    }
};

/// All that depends on shapes, so that a run only fills in buffers.
struct Plan final : KernelState {
    Plan(const Graph& graph, const Schedule& schedule, SymbolValues bound) : symbols(std::move(bound)) {
        shapes.reserve(graph.values.size());
        for (const Value& value : graph.values) {
            DeviceTensor& tensor = tensors.emplace_back();
            tensor.buffer.size = static_cast<std::uint64_t>(evaluate(value.type.byte_size(), symbols));
            tensor.element = value.type.element;
            tensor.shape = shapes.emplace_back(evaluate(value.type.shape, symbols));
            tensor.count = evaluate(value.type.element_count(), symbols);
        }
        place_intermediates(graph, schedule);
    }

    SymbolValues symbols;
    std::vector<Integers> shapes;       ///< By value.
    std::vector<DeviceTensor> tensors;  ///< By value. Only owners get their buffers.
    std::vector<ValueId> intermediates;
    std::vector<std::uint64_t> offsets;   ///< Of those, into the scratch memory.
    std::vector<DeviceTensor> arguments;  ///< The current step's operands, then its results.

private:
    void place_intermediates(const Graph& graph, const Schedule& schedule) {
        std::vector<Lifetime> lifetimes;
        std::map<ValueId, std::size_t> lifetime_of;
        const std::set<ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
        for (std::size_t now = 0; now < schedule.steps.size(); ++now) {
            const Step& step = schedule.steps[now];
            arguments.reserve(step.operands.size() + step.node->outputs.size());
            for (const ValueId operand : step.operands) {
                const auto found = lifetime_of.find(schedule.owners[operand]);
                if (found != lifetime_of.end()) lifetimes[found->second].last = now;
            }
            for (const ValueId result : step.node->outputs) {
                if (outputs.contains(result)) continue;
                lifetime_of[result] = lifetimes.size();
                lifetimes.push_back({tensors[result].buffer.size, now, now});
                intermediates.push_back(result);
            }
        }
        ArenaPlan arena = plan_arena(lifetimes, tensor_alignment);
        scratch_bytes = arena.size;
        offsets = std::move(arena.offsets);
    }
};

}  // namespace backplane::detail::per_operation
