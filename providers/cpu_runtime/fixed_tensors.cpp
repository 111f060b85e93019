#include "cpu_runtime/fixed_tensors.hpp"

#include "cpu_runtime/packing.hpp"

namespace backplane::cpu_runtime {
namespace {

using codegen::Operand;
using codegen::Phase;
using codegen::cpu::Program;
using codegen::cpu::Step;

constexpr std::uint64_t cache_line = 64;

}  // namespace

void copy_in_order(const std::byte* from, std::byte* to, const TensorType& type,
                   const codegen::AxisOrder& order) {
    const std::vector<std::int64_t> sizes = evaluate(type.shape, {});
    std::vector<std::int64_t> strides(sizes.size(), static_cast<std::int64_t>(size_of(type.element)));
    for (std::size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
    const std::size_t element_bytes = size_of(type.element);
    const auto copy = [&](const auto& inner, std::span<const std::size_t> axes,
                          const std::byte* source) -> void {
        const std::int64_t stride = strides[axes.front()];
        for (std::int64_t left = sizes[axes.front()]; left > 0; --left, source += stride) {
            if (axes.size() > 1) {
                inner(inner, axes.subspan(1), source);
            } else {
                to = std::copy_n(source, element_bytes, to);
            }
        }
    };
    copy(copy, order, from);
}

FixedTensors::FixedTensors(const Program& program, const LoadedCode& code, DeviceMemory& memory,
                           const Services& services)
    : phase_(Phase::setup), memory_(memory) {
    const std::set<ValueId> kept = read_later(program);
    const bool is_read_in_place = memory.space() == BP_MEMORY_HOST;
    // Weights that only the setup reads are copied to a device as their steps come.
    std::set<Key> copies;
    for (const Node& node : program.graph.nodes) {
        if (node.op != Op::constant) continue;
        const Key plain{node.output(), {}};
        weights_[node.output()] = node.weight;
        if (is_read_in_place) {
            addresses_[plain] = const_cast<std::byte*>(node.weight->bytes().data());
        } else if (kept.contains(node.output())) {
            copies.insert(plain);
        }
    }
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) {
            if (operand.kind == Operand::Kind::reordered_constant)
                copies.emplace(operand.value, operand.order);
        }
    }
    place_lasting(program, kept, copies);
    for (const Key& copy : copies) copy_weight(program, copy);
    run_steps(program, code, services);
    std::erase_if(weights_,
                  [&](const auto& entry) { return !is_read_in_place || !kept.contains(entry.first); });
}

FixedTensors::FixedTensors(const FixedTensors& earlier, SymbolValues symbols, const Program& program,
                           const LoadedCode& code, DeviceMemory& memory, const Services& services)
    : phase_(Phase::sizing), symbols_(std::move(symbols)), memory_(memory), addresses_(earlier.addresses_) {
    place_lasting(program, read_later(program), {});
    run_steps(program, code, services);
}

std::set<ValueId> FixedTensors::read_later(const Program& program) const {
    std::set<ValueId> values;
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) {
            if (step.phase > phase_ && operand.kind == Operand::Kind::tensor) values.insert(operand.value);
        }
    }
    return values;
}

std::int64_t FixedTensors::bytes_of(const Program& program, ValueId value) const {
    return evaluate(program.graph.type(value).byte_size(), symbols_);
}

void FixedTensors::place_lasting(const Program& program, const std::set<ValueId>& kept,
                                 const std::set<Key>& copies) {
    Packing packing(cache_line);
    std::map<Key, std::uint64_t> offsets;
    const auto place = [&](const Key& key) {
        if (!offsets.contains(key)) offsets.emplace(key, packing.add(bytes_of(program, key.first)));
    };
    for (const Step& step : program.steps) {
        if (step.phase == phase_ && kept.contains(step.result)) place({step.result, {}});
    }
    std::ranges::for_each(copies, place);
    std::byte* start = host_address(lasting_.emplace(memory_, packing.size(), cache_line).get());
    for (const auto& [key, offset] : offsets) addresses_[key] = start + offset;
}

void FixedTensors::copy_weight(const Program& program, const Key& copy) {
    const auto& [value, order] = copy;
    const Weight& weight = weights_.at(value);
    auto* place = static_cast<std::byte*>(addresses_.at(copy));
    if (order.empty()) {
        std::ranges::copy(weight->bytes(), place);
        weight->release_pages();
    } else {
        copy_in_order(weight->bytes().data(), place, program.graph.type(value), order);
    }
}

void FixedTensors::run_steps(const Program& program, const LoadedCode& code, const Services& services) {
    const std::size_t threads = services.executor.threads();
    std::map<ValueId, const Step*> last_readers;
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) {
            if (operand.has_value()) last_readers[operand.value] = &step;
        }
    }
    // For the tensors that only steps of this phase read.
    std::map<ValueId, OwnedBuffer> passing;
    const auto place_in_passing = [&](ValueId value) {
        const auto bytes = static_cast<std::uint64_t>(bytes_of(program, value));
        const auto made = passing.try_emplace(value, memory_, bytes, cache_line).first;
        std::byte* address = host_address(made->second.get());
        addresses_[{value, {}}] = address;
        if (weights_.contains(value)) std::ranges::copy(weights_.at(value)->bytes(), address);
    };
    for (const Step& step : program.steps) {
        if (step.phase != phase_) continue;
        services.cancellation.throw_if_requested();
        std::vector<void*> buffers;
        buffers.reserve(step.operands.size());
        for (const Operand& operand : step.operands) {
            if (operand.kind == Operand::Kind::tensor && !addresses_.contains({operand.value, operand.order}))
                place_in_passing(operand.value);
            buffers.push_back(find(operand));
        }
        const SizedStep sized(step, code, symbols_, threads);
        const OwnedBuffer local_memory(memory_, sized.local_bytes * sized.threads, cache_line);
        StepRunner({&sized, 1}, threads).run(sized, buffers, host_address(local_memory.get()), services);
        // Giving pages back step by step keeps the peak near one copy of the weights.
        for (const Operand& operand : step.operands) {
            if (!operand.has_value()) continue;
            if (const auto weight = weights_.find(operand.value); weight != weights_.end())
                weight->second->release_pages();
            if (last_readers.at(operand.value) == &step && passing.erase(operand.value) != 0)
                addresses_.erase({operand.value, {}});
        }
    }
}

void* FixedTensors::find(const Operand& operand) const {
    if (!operand.has_value()) return nullptr;
    const auto found = addresses_.find({operand.value, operand.order});
    return found == addresses_.end() ? nullptr : found->second;
}

}  // namespace backplane::cpu_runtime
