#include "vulkan/fixed_tensors.hpp"

#include "vulkan/recording.hpp"

namespace backplane::vulkan {

using codegen::Phase;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;
using codegen::gpu::Program;
using codegen::gpu::tensor_alignment;

FixedTensors::FixedTensors(Backend& backend, Pipelines& pipelines, const Program& program,
                           const Services& services)
    : backend_(backend) {
    on_stream(backend.queue, nullptr, [&](VulkanStream& stream) {
        for (const Node& constant : program.graph.nodes) {
            services.cancellation.throw_if_requested();
            backend.memory.copy_to_device(constant.weight->bytes(),
                                          allocate(program.graph, constant.output(), {}), &stream);
            constant.weight->release_pages();
        }
    });
    run(pipelines, program, Phase::setup, {});
}

FixedTensors::FixedTensors(const FixedTensors& earlier, Pipelines& pipelines, const Program& program,
                           const SymbolValues& symbols)
    : backend_(earlier.backend_), earlier_(&earlier) {
    run(pipelines, program, Phase::sizing, symbols);
}

const DeviceBuffer& FixedTensors::allocate(const Graph& graph, ValueId value, const SymbolValues& symbols) {
    const auto bytes = static_cast<std::uint64_t>(evaluate(graph.type(value).byte_size(), symbols));
    return buffers_.try_emplace(value, backend_.memory, bytes, tensor_alignment).first->second.get();
}

void FixedTensors::run(Pipelines& pipelines, const Program& program, Phase phase,
                       const SymbolValues& symbols) {
    const std::set<ValueId> lasting = find_lasting_values(program, phase);
    for (const ValueId value : lasting) allocate(program.graph, value, symbols);
    if (const LaunchPlan plan = plan_launches(program, phase, symbols); !plan.launches.empty()) {
        const Buffer scratch = Buffer::on_device(backend_.device, plan.scratch_bytes, tensor_alignment);
        const Buffer faults = Buffer::on_host(backend_.device, plan.fault_bytes);
        const auto locate_any = [&](const Place& place) {
            if (place.base == Place::Base::fixed) return locate(place);
            return (place.base == Place::Base::faults ? faults : scratch).start() + place.number;
        };
        const Recording recording(backend_.device, pipelines, plan, locate_any, false);
        on_stream(backend_.queue, nullptr,
                  [&](VulkanStream& stream) { stream.submit({recording.commands()}); });
        plan.report_faults(faults.bytes());
    }
    std::erase_if(buffers_, [&](const auto& entry) { return !lasting.contains(entry.first); });
}

Region FixedTensors::locate(const Place& place) const {
    const auto value = static_cast<ValueId>(place.number);
    if (earlier_ != nullptr && !buffers_.contains(value)) return earlier_->locate(place);
    return backend_.memory.region_of(buffers_.at(value).get(), place.bytes);
}

std::uint64_t FixedTensors::owned_bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& entry : buffers_) bytes += entry.second.get().size;
    return bytes;
}

}  // namespace backplane::vulkan
