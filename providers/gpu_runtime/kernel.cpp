#include "gpu_runtime/kernel.hpp"

#include <list>

#include "gpu_runtime/faults.hpp"

namespace backplane::gpu_runtime {
namespace {

using codegen::gpu::FixedTensors;
using codegen::gpu::Launch;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;

/// A caller may take turns with a few sets of buffers, as a loop's body does.
constexpr std::size_t most_graphs = 4;

Locator locator_for(const FixedTensors& fixed, const Faults& faults, const Execution& execution) {
    return [&](const Place& place) {
        const auto checked = [&](const DeviceBuffer& buffer, std::uint64_t offset) {
            expect_room_at(offset, place.bytes, buffer.size);
            return address_of(buffer) + offset;
        };
        switch (place.base) {
            case Place::Base::input: return checked(execution.inputs[place.number], 0);
            case Place::Base::output: return checked(execution.outputs[place.number], 0);
            case Place::Base::scratch: return checked(execution.scratch, place.number);
            case Place::Base::faults: return faults.address() + place.number;
            default: return address_of(fixed.buffer_of(place));
        }
    };
}

}  // namespace

struct GpuKernel::State final : KernelState {
    struct Replay {
        std::vector<Address> buffers;
        Owned graph;
    };

    State(GpuKernel& owner, SymbolValues sizes)
        : kernel(owner),
          symbols(std::move(sizes)),
          fixed(owner.fixed_, symbols),
          plan(owner.modules_.plan_run(symbols)),
          faults(owner.backend_, plan) {
        scratch_bytes = plan.scratch_bytes;
        kernel.states_bytes_ += fixed.owned_bytes();
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() override {
        if (const std::shared_ptr<Queue> queue = last_queue.lock()) queue->drain();
        kernel.states_bytes_ -= fixed.owned_bytes();
    }

    GpuKernel& kernel;
    SymbolValues symbols;
    FixedTensors fixed;
    LaunchPlan plan;
    Faults faults;
    std::vector<Address> buffers;  ///< The inputs, the outputs and the scratch memory.
    std::list<Replay> replays;     ///< The latest first.
    /// Before the launches, and after each of them or after all.
    std::vector<Owned> clocks;
    bool may_record = true;
    bool times_each = false;
    std::weak_ptr<Queue> last_queue;
    Ticket last_use = 0;
};

GpuKernel::GpuKernel(std::string name, Backend& backend, KernelImage image, bool keeps_source,
                     const Services& services)
    : backend_(backend),
      image_(std::move(image)),
      report_(report_of(std::move(name), image_)),
      keeps_source_(keeps_source),
      modules_(backend, image_),
      fixed_(image_.program, backend.memory, *backend.streams.create(),
             std::bind_front(&GpuKernel::run_once, this), services) {
    release_weights(image_.program, image_.subgraph_values);
}

void GpuKernel::run_once(const LaunchPlan& plan, const FixedTensors& fixed, const DeviceBuffer& scratch) {
    const Faults faults(backend_, plan);
    const Execution execution{.scratch = scratch};
    backend_.streams.use(nullptr, [&](const std::shared_ptr<Queue>& queue) {
        for (const Launch& launch : plan.launches)
            modules_.launch(launch, locator_for(fixed, faults, execution), queue->stream());
    });
    faults.report();
}

std::unique_ptr<KernelState> GpuKernel::prepare(std::span<const std::int64_t> symbols,
                                                const Services& /*services*/) {
    SymbolValues sizes = bind_symbols(image_.program.symbols, symbols);
    sizes.emplace(codegen::gpu::library_symbol, 0);  // What is computed only once is not worth starting it.
    return std::make_unique<State>(*this, std::move(sizes));
}

/// Null the first time that these buffers are seen: sizes that change with every run would never replay a
/// graph.
Handle GpuKernel::graph_for(State& state, const Execution& execution, const Locator& locate) const {
    state.buffers.assign(1, address_of(execution.scratch));
    std::ranges::transform(execution.inputs, std::back_inserter(state.buffers), address_of);
    std::ranges::transform(execution.outputs, std::back_inserter(state.buffers), address_of);
    const auto known = std::ranges::find(state.replays, state.buffers, &State::Replay::buffers);
    if (known == state.replays.end()) {
        if (state.replays.size() == most_graphs) state.replays.pop_back();
        state.replays.push_front({state.buffers, nullptr});
        return nullptr;
    }
    state.replays.splice(state.replays.begin(), state.replays, known);
    try {
        if (!known->graph) known->graph = modules_.capture(state.plan, locate);
    } catch (const Error& error) {
        // Another thread of the host spoils a recording by waiting for the whole device.
        if (error.code() == ErrorCode::device_lost) throw;
        state.may_record = false;
    }
    return known->graph.get();
}

void GpuKernel::execute(const Execution& execution) {
    if (execution.state == nullptr) fail(ErrorCode::invalid_argument, "the kernel was not prepared");
    auto& state = static_cast<State&>(*execution.state);
    execution.services.cancellation.throw_if_requested();
    // Its clocks and faults serve one execution at a time.
    if (const std::shared_ptr<Queue> queue = state.last_queue.lock()) queue->wait(state.last_use);
    const Device& device = backend_.device;
    const std::vector<Launch>& launches = state.plan.launches;
    const Locator locate = locator_for(state.fixed, state.faults, execution);
    state.times_each = backend_.profiler.is_recording() && !launches.empty();
    while (state.clocks.size() <= (state.times_each ? launches.size() : 1))
        state.clocks.push_back(device.make_event(0));
    const bool may_replay = image_.replays && state.may_record && !state.times_each && launches.size() > 1;
    Handle graph = may_replay ? graph_for(state, execution, locate) : nullptr;

    backend_.streams.use(execution.stream, [&](const std::shared_ptr<Queue>& queue) {
        const auto read_clock = [&](std::size_t number) {
            device.call("record an event", &Functions::record_event, state.clocks[number].get(),
                        queue->stream());
        };
        state.last_queue = queue;
        read_clock(0);
        if (graph != nullptr) device.call("replay a graph", &Functions::replay, graph, queue->stream());
        for (std::size_t done = 0; graph == nullptr && done < launches.size(); ++done) {
            modules_.launch(launches[done], locate, queue->stream());
            if (state.times_each) read_clock(done + 1);
        }
        if (!state.times_each) read_clock(1);
        state.last_use = queue->mark([this, &state] { finish(state); });
        backend_.launches += launches.size();
    });
}

void GpuKernel::finish(const State& state) {
    const auto time_between = [&](std::size_t start, std::size_t end) {
        return backend_.clock.between(state.clocks[start].get(), state.clocks[end].get());
    };
    const std::chrono::nanoseconds total = time_between(0, state.times_each ? state.plan.launches.size() : 1);
    runs_.record(total);
    backend_.runs.record(total);
    Clock::Time start = state.times_each ? backend_.clock.on_host(state.clocks[0].get()) : Clock::Time();
    for (std::size_t i = 0; state.times_each && i < state.plan.launches.size(); ++i) {
        const std::chrono::nanoseconds time = time_between(i, i + 1);
        backend_.profiler.record(report_.profile_of(*state.plan.launches[i].step, time, state.symbols),
                                 start);
        start += time;
    }
    state.faults.report();
}

}  // namespace backplane::gpu_runtime
