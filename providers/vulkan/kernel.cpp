#include "vulkan/kernel.hpp"

#include <list>
#include <numeric>

namespace backplane::vulkan {
namespace {

using codegen::Phase;
using codegen::gpu::FixedTensors;
using codegen::gpu::Launch;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;
using codegen::gpu::Step;

/// A caller may take turns with a few sets of buffers, as a loop's body does.
constexpr std::size_t most_recordings = 4;

/// 0 if it depends on symbols.
std::uint64_t known_bytes(const Graph& graph, ValueId value) {
    const TensorType& type = graph.type(value);
    return type.is_static() ? static_cast<std::uint64_t>(type.byte_size().offset()) : 0;
}

}  // namespace

struct VulkanKernel::State final : KernelState {
    struct Replay {
        std::vector<Region> buffers;
        bool is_profiled;
        Recording recording;
    };

    State(VulkanKernel& owner, SymbolValues sizes)
        : kernel(owner), symbols(std::move(sizes)), fixed(owner.fixed_, symbols) {
        kernel.states_bytes_ += fixed.owned_bytes();
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() override {
        kernel.backend_.queue.drain(last_use);
        kernel.states_bytes_ -= fixed.owned_bytes();
    }

    VulkanKernel& kernel;
    SymbolValues symbols;
    FixedTensors fixed;
    LaunchPlan plan;
    std::optional<Buffer> faults;
    std::vector<Region> buffers;  ///< The inputs, the outputs and the scratch memory.
    std::list<Replay> replays;    ///< The latest first.
    Ticket last_use = 0;
    Clock::Time submitted;
};

VulkanKernel::VulkanKernel(std::string name, Backend& backend, KernelImage image, bool keeps_source,
                           const Services& services)
    : backend_(backend),
      image_(std::move(image)),
      pipelines_(backend.device, backend.driver->compiler, image_.program, std::exchange(image_.code, {})),
      fixed_(image_.program, backend.memory, *std::make_unique<VulkanStream>(backend.queue),
             std::bind_front(&VulkanKernel::run_once, this), services),
      report_(std::move(name), image_.program),
      keeps_source_(keeps_source) {
    compile_shaders(services);
    release_weights(image_.program, image_.subgraph_values);
}

void VulkanKernel::compile_shaders(const Services& services) {
    std::vector<PipelineKey> keys;
    for (const Step& step : image_.program.steps) {
        std::uint64_t largest = 0;
        for (const codegen::Operand& operand : step.operands) {
            if (operand.kind == codegen::Operand::Kind::tensor)
                largest = std::max(largest, known_bytes(image_.program.graph, operand.value));
        }
        keys.push_back({&step, exceeds_bindings(backend_.physical, step.operands.size(), largest)});
    }
    pipelines_.prepare(keys, services);
}

void VulkanKernel::run_once(const LaunchPlan& plan, const FixedTensors& fixed, const DeviceBuffer& scratch) {
    const Buffer faults = Buffer::on_host(backend_.device, plan.fault_bytes);
    const auto locate = [&](const Place& place) {
        if (place.base == Place::Base::fixed)
            return backend_.memory.region_of(fixed.buffer_of(place), place.bytes);
        return (place.base == Place::Base::faults ? faults.start()
                                                  : backend_.memory.region_of(scratch, scratch.size)) +
               place.number;
    };
    const Recording recording(backend_.device, pipelines_, plan, locate, false);
    on_stream(backend_.queue, nullptr, [&](VulkanStream& stream) { stream.submit({recording.commands()}); });
    plan.report_faults(faults.bytes());
}

std::unique_ptr<KernelState> VulkanKernel::prepare(std::span<const std::int64_t> symbols,
                                                   const Services& services) {
    auto state = std::make_unique<State>(*this, bind_symbols(image_.program.symbols, symbols));
    state->plan = plan_launches(image_.program, Phase::run, state->symbols);
    state->scratch_bytes = state->plan.scratch_bytes;
    if (state->plan.fault_bytes != 0)
        state->faults = Buffer::on_host(backend_.device, state->plan.fault_bytes);
    std::vector<PipelineKey> keys;
    keys.reserve(state->plan.launches.size());
    for (const Launch& launch : state->plan.launches) keys.push_back(pipeline_for(backend_.physical, launch));
    pipelines_.prepare(keys, services);
    return state;
}

Recording& VulkanKernel::recording_for(State& state, const Execution& execution) {
    const auto add = [&](const DeviceBuffer& buffer) {
        state.buffers.push_back(buffer.size != 0 ? backend_.memory.region_of(buffer, buffer.size) : Region());
    };
    state.buffers.clear();
    std::ranges::for_each(execution.inputs, add);
    std::ranges::for_each(execution.outputs, add);
    add(execution.scratch);
    const bool is_profiled = backend_.profiler.is_recording();
    const auto known = std::ranges::find_if(state.replays, [&](const State::Replay& replay) {
        return replay.is_profiled == is_profiled && replay.buffers == state.buffers;
    });
    if (known != state.replays.end()) {
        state.replays.splice(state.replays.begin(), state.replays, known);
        return known->recording;
    }
    const auto locate = [&](const Place& place) {
        switch (place.base) {
            case Place::Base::input:
                return backend_.memory.region_of(execution.inputs[place.number], place.bytes);
            case Place::Base::output:
                return backend_.memory.region_of(execution.outputs[place.number], place.bytes);
            case Place::Base::scratch:
                return backend_.memory.region_of(execution.scratch, state.scratch_bytes) + place.number;
            case Place::Base::faults: return state.faults.value().start() + place.number;
            default: return backend_.memory.region_of(state.fixed.buffer_of(place), place.bytes);
        }
    };
    if (state.replays.size() == most_recordings) state.replays.pop_back();
    state.replays.push_front({state.buffers, is_profiled,
                              Recording(backend_.device, pipelines_, state.plan, locate, is_profiled)});
    return state.replays.front().recording;
}

void VulkanKernel::execute(const Execution& execution) {
    if (execution.state == nullptr) fail(ErrorCode::invalid_argument, "the kernel was not prepared");
    auto& state = static_cast<State&>(*execution.state);
    execution.services.cancellation.throw_if_requested();
    // Its commands, timestamps and faults serve one submission at a time.
    backend_.queue.wait(state.last_use);
    if (state.plan.launches.empty()) {
        runs_.record(std::nullopt);
        backend_.runs.record(std::nullopt);
        return;
    }
    const Recording& recording = recording_for(state, execution);
    state.submitted = Clock::Time::clock::now();
    on_stream(backend_.queue, execution.stream, [&](VulkanStream& stream) {
        state.last_use = stream.submit({recording.commands(), [this, &state] { finish(state); }});
        backend_.launches += state.plan.launches.size();
    });
}

void VulkanKernel::finish(State& state) {
    State::Replay& replay = state.replays.front();
    const std::span<const std::chrono::nanoseconds> times = replay.recording.read_times();
    const auto total = times.empty() ? std::nullopt : std::optional(std::reduce(times.begin(), times.end()));
    runs_.record(total);
    backend_.runs.record(total);
    if (replay.is_profiled && total) {
        Clock::Time start = backend_.clock.place(replay.recording.start(), *total, state.submitted,
                                                 Clock::Time::clock::now());
        for (std::size_t i = 0; i < times.size(); start += times[i++])
            backend_.profiler.record(
                report_.profile_of(*state.plan.launches[i].step, times[i], state.symbols), start);
    }
    if (!state.faults) return;
    try {
        state.plan.report_faults(state.faults->bytes());
    } catch (const Error&) {
        std::ranges::fill(state.faults->bytes(), std::byte{0});
        throw;
    }
}

KernelInfo VulkanKernel::info() const {
    KernelInfo info = report_.info(keeps_source_);
    info.optimization_level = image_.level;
    info.code_bytes = pipelines_.code_bytes();
    return info;
}

std::optional<KernelStats> VulkanKernel::statistics() const {
    return backend_.physical.timestamp_bits != 0 ? std::optional(runs_.kernel_stats()) : std::nullopt;
}

}  // namespace backplane::vulkan
