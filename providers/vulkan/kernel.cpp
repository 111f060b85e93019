#include "vulkan/kernel.hpp"

#include <list>
#include <numeric>

#include <backplane/sdk/traffic.hpp>

namespace backplane::vulkan {
namespace {

using codegen::Phase;
using codegen::gpu::Launch;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;
using codegen::gpu::Program;
using codegen::gpu::Step;

/// A caller may take turns with a few sets of buffers, as a loop's body does.
constexpr std::size_t most_recordings = 4;

std::vector<KernelStep> describe_steps(const std::string& kernel, const Program& program) {
    std::vector<KernelStep> steps;
    for (std::size_t in_runs = 0; const Step& step : program.steps) {
        KernelStep& described = steps.emplace_back();
        if (step.phase != Phase::run) continue;
        described.name = concatenate(kernel, '.', in_runs++);
        described.description = concatenate(step.description, " (shader ", step.shader, ')');
        for (const Origin& origin : step.origins) described.nodes.push_back(origin.name);
        if (!step.saving.rule.empty()) credit_fusion(described, step.saving.rule, step.saving.bytes);
    }
    return steps;
}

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
        : kernel(owner),
          symbols(std::move(sizes)),
          fixed(owner.fixed_, owner.pipelines_, owner.image_.program, symbols) {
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
};

VulkanKernel::VulkanKernel(Backend& backend, KernelImage image, bool keeps_source, const Services& services)
    : backend_(backend),
      image_(std::move(image)),
      pipelines_(backend.device, backend.compiler, image_.program, std::exchange(image_.code, {})),
      fixed_(backend, pipelines_, image_.program, services),
      name_(concatenate("vulkan", backend.kernels_made++)),
      steps_(describe_steps(name_, image_.program)),
      keeps_source_(keeps_source) {
    compile_shaders(services);
    // Without its weight, a constant still says that its value is fixed.
    for (Node& constant : image_.program.graph.nodes) {
        if (constant.output() < image_.subgraph_values) constant.weight = nullptr;
    }
}

void VulkanKernel::compile_shaders(const Services& services) {
    std::vector<PipelineKey> keys;
    for (const Step& step : image_.program.steps) {
        std::uint64_t largest = 0;
        for (const codegen::Operand& operand : step.operands) {
            if (operand.kind == codegen::Operand::Kind::tensor)
                largest = std::max(largest, known_bytes(image_.program.graph, operand.value));
        }
        keys.push_back({&step, exceeds_bindings(backend_.device.physical, step.operands.size(), largest)});
    }
    pipelines_.prepare(keys, services);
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
    for (const Launch& launch : state->plan.launches)
        keys.push_back(pipeline_for(backend_.device.physical, launch));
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
            default: return state.fixed.locate(place);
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
    for (std::size_t i = 0; replay.is_profiled && i < times.size(); ++i) {
        const Step* step = state.plan.launches[i].step;
        const KernelStep& described = steps_[static_cast<std::size_t>(step - image_.program.steps.data())];
        backend_.profiler.record(
            {.name = described.name,
             .nodes = described.nodes,
             .total_ms = std::chrono::duration<double, std::milli>(times[i]).count(),
             .vendor_metrics = {{"multiply_adds", evaluate(step->work.multiply_adds, state.symbols)},
                                {"bytes", evaluate(step->work.bytes, state.symbols)}}});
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
    KernelInfo info;
    info.name = name_;
    std::ranges::copy_if(steps_, std::back_inserter(info.steps),
                         [](const KernelStep& step) { return !step.name.empty(); });
    info.optimization_level = image_.level;
    info.code_bytes = pipelines_.code_bytes();
    for (std::size_t i = 0; keeps_source_ && i < image_.program.shaders.size(); ++i)
        info.source += concatenate("// shader ", i, '\n', image_.program.shaders[i].source, '\n');
    return info;
}

std::optional<KernelStats> VulkanKernel::statistics() const {
    return backend_.device.physical.timestamp_bits != 0 ? std::optional(runs_.kernel_stats()) : std::nullopt;
}

}  // namespace backplane::vulkan
