#include "conformance/workload.hpp"

#include <backplane/graph/operations.hpp>

#include "conformance/graphs.hpp"
#include "conformance/offer.hpp"

namespace backplane::core::conformance {
namespace {

constexpr std::size_t most_workloads = 6;

/// `favourites`, and then the rest of a table's column.
template <typename Key, typename Table, typename Column>
std::vector<Key> beginning_with(std::vector<Key> favourites, const Table& table, Column column) {
    for (const auto& row : table) {
        if (std::ranges::count(favourites, row.*column) == 0) favourites.push_back(row.*column);
    }
    return favourites;
}

bool has_weights(const Trial& trial) {
    return std::ranges::count(trial.graph.nodes, Op::constant, &Node::op) != 0;
}

/// Adds the first variant that the device takes and, if there is none with weights yet, the first of those.
void add_workloads(Rig& rig, Op op, DataType type, std::vector<Trial>& found) {
    const std::size_t before = found.size();
    for (const Variant& variant : variants_of(op, type)) {
        if (variant.must_fail || variant.op) continue;
        Trial trial = trial_of(variant, op, type, rig);
        if (found.size() > before && !has_weights(trial)) continue;
        trial.name = concatenate(info(op).name, ", ", trial.name);
        if (auto workload = as_one_subgraph(rig, trial)) found.push_back(std::move(*workload));
        if (found.size() > before && std::ranges::any_of(found, has_weights)) return;
    }
}

std::optional<Proven> prove(Rig& rig, const Trial& trial) {
    Proven work{{trial, trial.sample(large_sizes(), rig)}, nullptr};
    const auto error = error_of([&] {
        work.kernel = rig.compile(trial.graph);
        run_rightly(rig, *work.kernel, trial.graph, work.sample, rig.services());
    });
    if (error) return std::nullopt;
    return work;
}

}  // namespace

std::optional<Trial> as_one_subgraph(const Rig& rig, const Trial& trial) {
    const bool is_symbolic = trial.is_symbolic();
    if (!is_symbolic || !rig.capability().static_shapes_only) {
        const Offer offer(rig, trial.graph);
        if (!offer.objection && offer.parts.subgraphs.size() == 1) {
            const Subgraph& subgraph = offer.parts.subgraphs.front();
            const std::vector<ValueId>& inputs = offer.parts.graph.inputs;
            Trial workload{trial.name, subgraph.graph, {}, trial.must_fail};
            for (const ValueId input : subgraph.inputs)
                workload.fills.push_back(trial.fills.at(std::ranges::find(inputs, input) - inputs.begin()));
            return workload;
        }
    }
    return is_symbolic ? as_one_subgraph(rig, trial.with_sizes(large_sizes())) : std::nullopt;
}

std::vector<Trial> typical_subgraphs(Rig& rig) {
    const auto ops = beginning_with<Op>({Op::dot, Op::convolution, Op::add, Op::mul, Op::reduce, Op::relu},
                                        operations, &OpInfo::op);
    std::vector<Trial> found;
    for (const DataType type : beginning_with<DataType>({DataType::f32, DataType::f16, DataType::i32},
                                                        data_types, &DataTypeInfo::type)) {
        if (type != DataType::boolean) {
            if (auto layers = as_one_subgraph(rig, layer_trials(type, rig).front()))
                found.push_back(std::move(*layers));
        }
        for (std::size_t i = 0; i < ops.size() && found.size() < most_workloads; ++i)
            add_workloads(rig, ops[i], type, found);
        if (!found.empty()) break;
    }
    return found;
}

std::vector<Workload> proven_workloads(Rig& rig, std::size_t most) {
    std::vector<Workload> found;
    for (const Trial& trial : typical_subgraphs(rig)) {
        if (found.size() == most) break;
        if (const auto work = prove(rig, trial)) found.push_back({work->trial, work->sample});
    }
    return found;
}

void for_each_workload(Rig& rig, const std::function<void(Proven&)>& check) {
    bool checked = false;
    for (const Trial& trial : typical_subgraphs(rig)) {
        std::optional<Proven> work = prove(rig, trial);
        if (!work) continue;
        during(trial.description(large_sizes()), [&] { check(*work); });
        checked = true;
    }
    if (!checked) skip(no_workload);
}

HostTensors run_rightly(const Rig& rig, CustomKernel& kernel, const Graph& subgraph, const Sample& sample,
                        const Services& services) {
    const Prepared prepared(kernel, subgraph, sample.symbols, services);
    HostTensors outputs = Launch(rig, prepared, sample.inputs).run();
    expect_agreement(outputs, sample.expected);
    return outputs;
}

const SymbolValues& large_sizes() {
    return trial_sizes().back();
}

const SymbolValues& small_sizes() {
    return trial_sizes().front();
}

bp_executor backwards_executor(std::size_t threads) {
    return {sizeof(bp_executor), nullptr, threads,
            [](void*, std::size_t count, bp_task task, void* argument) {
                while (count > 0) task(argument, --count);
            }};
}

}  // namespace backplane::core::conformance
