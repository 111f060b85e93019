#include "runtime/plan.hpp"

namespace backplane::core {
namespace {

/// The host's arena counts towards the payer, or else the first device that computes in it, if any does.
std::shared_ptr<const Device> landlord_of(const Program& program, Place place) {
    if (program.payer && place_of(program.payer.get()) == place) return program.payer;
    for (const Stage& stage : program.stages) {
        if (place_of(stage.device().get()) == place) return stage.device();
    }
    return place != nullptr ? place->shared_from_this() : nullptr;
}

}  // namespace

Plan::Plan(Resolution resolution, Workspace& workspace, const Services& services)
    : resolution_(std::move(resolution)), workspace_(workspace) {
    const Program& program = *resolution_.program;
    for (std::size_t index = 0; index < program.stages.size(); ++index) {
        const Stage& stage = program.stages[index];
        const Kernel& kernel = *resolution_.kernels[index];
        if (!workspace.streams.contains(stage.device().get())) {
            workspace.devices.push_back(stage.device());
            workspace.streams.emplace(stage.device().get(), stage.device()->provider().create_stream());
        }
        Launch& launch = launches_.emplace_back();
        launch.symbols = kernel.arguments(resolution_.symbols);
        launch.state = kernel.prepare(launch.symbols, services);
        launch.inputs.resize(stage.inputs().size());
        launch.outputs.resize(stage.outputs().size());
    }
}

void Plan::arrange(const BindingLayout& layout) {
    if (layout_ == layout) return;
    layout_.reset();
    std::vector<std::uint64_t> scratch_bytes;
    scratch_bytes.reserve(launches_.size());
    for (const Launch& launch : launches_)
        scratch_bytes.push_back(launch.state ? launch.state->scratch_bytes : 0);
    schedule_ =
        make_schedule(*resolution_.program, resolution_.symbols, layout, scratch_bytes, workspace_.streams);
    count_kernel_outputs();
    grow_arenas();
    locate_buffers();
    layout_ = layout;
    resolution_.program->latest_use.note(layout);
}

void Plan::count_kernel_outputs() {
    kernel_outputs_.clear();
    for (const Slot& slot : schedule_.slots) {
        if (slot.source == Slot::Source::kernel) kernel_outputs_.emplace_back(slot.place, slot.size);
    }
}

void Plan::locate_buffers() {
    buffers_.clear();
    for (const Slot& slot : schedule_.slots) {
        DeviceBuffer& buffer = buffers_.emplace_back();
        if (slot.source == Slot::Source::constant)
            buffer = host_buffer(slot.constant->bytes().data(), slot.size);
        if (slot.source == Slot::Source::arena) {
            buffer = workspace_.arenas.at(slot.place)->buffer();
            buffer.offset += slot.offset;
            buffer.alignment = buffer_alignment;
            buffer.size = slot.size;
        }
    }
    growths_seen_ = workspace_.growths;
}

void Plan::grow_arenas() {
    for (const auto& [place, size] : schedule_.arena_sizes) {
        std::optional<Allocation>& arena = workspace_.arenas[place];
        if (arena && arena->buffer().size >= size) continue;
        ++workspace_.growths;
        arena.emplace(landlord_of(*resolution_.program, place), size);
    }
}

void Plan::run(std::span<const DeviceBuffer> inputs, std::span<const DeviceBuffer> outputs,
               const Services& services) {
    if (growths_seen_ != workspace_.growths) {
        grow_arenas();  // Another plan may have failed to, and left none.
        locate_buffers();
    }
    std::ranges::copy(outputs, std::ranges::copy(inputs, buffers_.begin()).out);
    try {
        for (const Step& step : schedule_.steps) perform(step, services);
    } catch (...) {
        drain_streams();
        free_kernel_outputs();
        throw;
    }
    free_kernel_outputs();
    // Read first, so that callers on other threads do not take turns at owning its cache line.
    if (!resolution_.program->is_relied_on) resolution_.program->is_relied_on = true;
}

void Plan::perform(const Step& step, const Services& services) {
    services.cancellation.throw_if_requested();
    if (step.kind == Step::Kind::launch) return launch(step, services);
    if (step.device == nullptr) return copy_or_wait(step);
    noting_setbacks(*step.device, {}, [&] { copy_or_wait(step); });
}

void Plan::copy_or_wait(const Step& step) {
    if (step.kind == Step::Kind::wait) {
        const Span span(step.device->host_log.get(), OperationKind::wait, "wait for ", step.device->id());
        return step.stream->synchronize();
    }
    const std::size_t from = step.reads.front();
    const std::size_t to = step.writes.front();
    copy_buffer(schedule_.slots[from].place, buffers_[from], schedule_.slots[to].place, buffers_[to],
                step.stream);
}

void Plan::launch(const Step& step, const Services& services) {
    Launch& call = launches_[step.stage];
    const bool allocates = schedule_.slots[step.writes.front()].source == Slot::Source::kernel;
    for (std::size_t index = 0; index < step.reads.size(); ++index)
        call.inputs[index] = buffers_[step.reads[index]];
    for (std::size_t index = 0; index < step.writes.size(); ++index) {
        const std::size_t slot = step.writes[index];
        call.outputs[index] = allocates ? DeviceBuffer{.size = schedule_.slots[slot].size} : buffers_[slot];
    }
    resolution_.kernels[step.stage]->execute(
        {.symbols = call.symbols,
         .inputs = call.inputs,
         .outputs = call.outputs,
         .scratch = step.scratch ? buffers_[*step.scratch] : DeviceBuffer{},
         .state = call.state.get(),
         .stream = step.stream,
         .services = services,
         .expiring = step.expiring});
    call.owns_outputs = allocates;
    for (std::size_t index = 0; allocates && index < step.writes.size(); ++index) {
        const std::size_t slot = step.writes[index];
        buffers_[slot] = call.outputs[index];
        buffers_[slot].size = schedule_.slots[slot].size;
    }
}

void Plan::drain_streams() noexcept {
    // The run already has its failure; a stream's own is at best the same one again.
    for (const auto& entry : workspace_.streams) {
        if (entry.second) guarded(nullptr, [&] { entry.second->synchronize(); });
    }
}

void Plan::free_kernel_outputs() noexcept {
    for (std::size_t stage = 0; stage < launches_.size(); ++stage) {
        if (!std::exchange(launches_[stage].owns_outputs, false)) continue;
        DeviceMemory& memory = resolution_.program->stages[stage].device()->memory();
        for (const DeviceBuffer& output : launches_[stage].outputs) memory.free(output);
    }
}

}  // namespace backplane::core
