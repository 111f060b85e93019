#include "codegen/gpu/fixed_tensors.hpp"

namespace backplane::codegen::gpu {

FixedTensors::FixedTensors(const Program& program, DeviceMemory& memory, Stream& stream, Runner runner,
                           const Services& services)
    : program_(program), memory_(memory), runner_(std::move(runner)) {
    try {
        for (const Node& constant : program.graph.nodes) {
            services.cancellation.throw_if_requested();
            memory.copy_to_device(constant.weight->bytes(), allocate(constant.output(), {}), &stream);
            constant.weight->release_pages();
        }
    } catch (...) {
        // Copies may be under way to the buffers that are about to be freed.
        stream.synchronize();
        throw;
    }
    stream.synchronize();
    run(Phase::setup, {});
}

FixedTensors::FixedTensors(const FixedTensors& earlier, const SymbolValues& symbols)
    : program_(earlier.program_), memory_(earlier.memory_), runner_(earlier.runner_), earlier_(&earlier) {
    run(Phase::sizing, symbols);
}

const DeviceBuffer& FixedTensors::allocate(ValueId value, const SymbolValues& symbols) {
    const auto bytes = static_cast<std::uint64_t>(evaluate(program_.graph.type(value).byte_size(), symbols));
    return buffers_.try_emplace(value, memory_, bytes, tensor_alignment).first->second.get();
}

void FixedTensors::run(Phase phase, const SymbolValues& symbols) {
    const std::set<ValueId> lasting = find_lasting_values(program_, phase);
    for (const ValueId value : lasting) allocate(value, symbols);
    if (const LaunchPlan plan = plan_launches(program_, phase, symbols); !plan.launches.empty())
        runner_(plan, *this, OwnedBuffer(memory_, plan.scratch_bytes, tensor_alignment).get());
    std::erase_if(buffers_, [&](const auto& entry) { return !lasting.contains(entry.first); });
}

const DeviceBuffer& FixedTensors::buffer_of(const Place& place) const {
    const auto value = static_cast<ValueId>(place.number);
    return earlier_ != nullptr && !buffers_.contains(value) ? earlier_->buffer_of(place)
                                                            : buffers_.at(value).get();
}

std::uint64_t FixedTensors::owned_bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& entry : buffers_) bytes += entry.second.get().size;
    return bytes;
}

}  // namespace backplane::codegen::gpu
