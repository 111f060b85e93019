#include "cpu_runtime/fixed_tensors.hpp"

#include <backplane/sdk/owned_buffer.hpp>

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

std::byte* FixedTensors::Allocations::allocate(std::uint64_t size) {
    buffers.reserve(buffers.size() + 1);
    return host_address(buffers.emplace_back(memory.allocate(size, cache_line)));
}

FixedTensors::Allocations::~Allocations() {
    for (const DeviceBuffer& buffer : buffers) memory.free(buffer);
}

FixedTensors::FixedTensors(const Program& program, const LoadedCode& code, DeviceMemory& memory,
                           const Services& services)
    : phase_(Phase::setup), allocations_{memory, {}} {
    place_weights(program);
    place_results(program);
    reorder_constants(program);
    run_steps(program, code, services);
    const bool is_read_in_place = memory.space() == BP_MEMORY_HOST;
    std::erase_if(weights_, [&, needed = read_later(program)](const auto& entry) {
        return !is_read_in_place || !needed.contains(entry.first);
    });
}

FixedTensors::FixedTensors(const FixedTensors& earlier, SymbolValues symbols, const Program& program,
                           const LoadedCode& code, DeviceMemory& memory, const Services& services)
    : phase_(Phase::sizing),
      symbols_(std::move(symbols)),
      allocations_{memory, {}},
      addresses_(earlier.addresses_) {
    place_results(program);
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

std::uint64_t FixedTensors::bytes_of(const Program& program, ValueId value) const {
    return static_cast<std::uint64_t>(evaluate(program.graph.type(value).byte_size(), symbols_));
}

/// Those that only the setup reads are copied to a device as their steps come.
void FixedTensors::place_weights(const Program& program) {
    const std::set<ValueId> kept = read_later(program);
    for (const Node& node : program.graph.nodes) {
        if (node.op != Op::constant) continue;
        const std::span<const std::byte> bytes = node.weight->bytes();
        weights_[node.output()] = node.weight;
        if (allocations_.memory.space() == BP_MEMORY_HOST) {
            addresses_[{node.output(), {}}] = const_cast<std::byte*>(bytes.data());
        } else if (kept.contains(node.output())) {
            std::byte* copy = allocations_.allocate(bytes.size());
            std::ranges::copy(bytes, copy);
            addresses_[{node.output(), {}}] = copy;
            node.weight->release_pages();
        }
    }
}

void FixedTensors::place_results(const Program& program) {
    const std::set<ValueId> kept = read_later(program);
    std::map<ValueId, std::uint64_t> offsets;
    std::uint64_t size = 0;
    for (const Step& step : program.steps) {
        if (step.phase == phase_ && kept.contains(step.result) && offsets.emplace(step.result, size).second)
            size += (bytes_of(program, step.result) + cache_line - 1) / cache_line * cache_line;
    }
    std::byte* start = allocations_.allocate(size);
    for (const auto& [value, offset] : offsets) addresses_[{value, {}}] = start + offset;
}

void FixedTensors::reorder_constants(const Program& program) {
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) {
            if (operand.kind != Operand::Kind::reordered_constant || find(operand) != nullptr) continue;
            const auto bytes = weights_.at(operand.value)->bytes();
            std::byte* copy = allocations_.allocate(bytes.size());
            copy_in_order(bytes.data(), copy, program.graph.type(operand.value), operand.order);
            addresses_[{operand.value, operand.order}] = copy;
        }
    }
}

void FixedTensors::run_steps(const Program& program, const LoadedCode& code, const Services& services) {
    const std::size_t threads = services.executor.threads();
    std::map<ValueId, const Step*> last_readers;
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) last_readers[operand.value] = &step;
    }
    // For the tensors that only steps of this phase read.
    std::map<ValueId, OwnedBuffer> passing;
    const auto place_in_passing = [&](ValueId value) {
        const auto made =
            passing.try_emplace(value, allocations_.memory, bytes_of(program, value), cache_line).first;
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
        const OwnedBuffer local_memory(allocations_.memory, sized.local_bytes * sized.threads, cache_line);
        StepRunner({&sized, 1}, threads)
            .run(sized, buffers, host_address(local_memory.get()), services.executor);
        // Giving pages back step by step keeps the peak near one copy of the weights.
        for (const Operand& operand : step.operands) {
            if (const auto weight = weights_.find(operand.value); weight != weights_.end())
                weight->second->release_pages();
            if (last_readers.at(operand.value) == &step && passing.erase(operand.value) != 0)
                addresses_.erase({operand.value, {}});
        }
    }
}

void* FixedTensors::find(const Operand& operand) const {
    if (operand.kind == Operand::Kind::local || operand.kind == Operand::Kind::fault) return nullptr;
    const auto found = addresses_.find({operand.value, operand.order});
    return found == addresses_.end() ? nullptr : found->second;
}

std::uint64_t FixedTensors::owned_bytes() const {
    std::uint64_t total = 0;
    for (const DeviceBuffer& buffer : allocations_.buffers) total += buffer.size;
    return total;
}

}  // namespace backplane::cpu_runtime
