// call_benchmark [ROUNDS]: what one call of a kernel costs, by each way that leads to it.

#include <chrono>
#include <cstdio>
#include <thread>

#include <backplane/backplane.hpp>

#include "idle_kernel.hpp"
#include "isolation/isolation.hpp"

namespace {

using namespace backplane;
using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr std::int64_t elements = 16;

struct Way {
    std::string name;
    std::size_t calls_per_turn;
    std::function<Nanoseconds(std::size_t calls)> time;
    std::function<std::uint64_t()> calls_received;
    std::vector<double> nanoseconds_per_call = {};
};

Nanoseconds time_in_a_row(std::size_t calls, const auto& call) {
    const Clock::time_point start = Clock::now();
    for (std::size_t index = 0; index < calls; ++index) call();
    return Clock::now() - start;
}

/// A kernel with a symbol, a state, two inputs and an output in its device's memory.
class Launcher {
public:
    explicit Launcher(const core::LoadedPlugin* plugin) {
        if (plugin != nullptr) {
            provider_ = plugin->discovery->create_provider(0);
            provider_->initialize();
        }
        kernel_ = provider_ ? provider_->compile({}, {}, {}) : std::make_unique<IdleKernel>();
        state_ = kernel_->prepare({&elements, 1}, {});
        for (DeviceBuffer& buffer : buffers_) buffer = memory().allocate(elements * sizeof(float), 256);
    }
    Launcher(const Launcher&) = delete;
    Launcher& operator=(const Launcher&) = delete;
    ~Launcher() {
        for (const DeviceBuffer& buffer : buffers_) memory().free(buffer);
        state_.reset();
        kernel_.reset();
        if (provider_) provider_->shutdown();
    }

    Way in_a_row(std::string name, std::size_t calls) {
        return {std::move(name), calls,
                [this](std::size_t count) { return time_in_a_row(count, [this] { call(); }); },
                [this] { return kernel_->statistics().value().runs; }};
    }

    /// Each call finds the server asleep.
    Way after_pauses(std::string name, std::size_t calls) {
        Way way = in_a_row(std::move(name), calls);
        way.time = [this](std::size_t count) {
            Nanoseconds total{};
            for (std::size_t index = 0; index < count; ++index) {
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
                total += time_in_a_row(1, [this] { call(); });
            }
            return total;
        };
        return way;
    }

private:
    DeviceMemory& memory() { return provider_ ? provider_->memory() : host_memory_; }

    void call() {
        CustomKernel* volatile kernel = kernel_.get();  // Keeps the compiler from seeing through the call.
        kernel->execute({.symbols = {&elements, 1},
                         .inputs = std::span(buffers_).first(2),
                         .outputs = std::span(buffers_).last(1),
                         .state = state_.get()});
    }

    HostMemory host_memory_;
    std::unique_ptr<CustomHardwareProvider> provider_;
    std::unique_ptr<CustomKernel> kernel_;
    std::unique_ptr<KernelState> state_;
    std::array<DeviceBuffer, 3> buffers_{};
};

/// `bp_context_run` of one node, with the caller's own tensors.
Way whole_runs(std::string name, std::size_t calls, Isolation isolation) {
    const Model model = ModelBuilder(17)
                            .input("a", DataType::f32, {"n"})
                            .input("b", DataType::f32, {"n"})
                            .node({"Add", {"a", "b"}, {"sum"}})
                            .output("sum")
                            .build();
    const CompiledModel compiled(Runtime({.plugin_paths = {IDLE_PLUGIN}, .isolation = isolation}), model,
                                 {"idle", true});
    const auto context = std::make_shared<Context>(compiled);
    for (const char* input : {"a", "b"})
        context->bind_input(input, Tensor::of({elements}, std::vector<float>(elements)));
    context->bind_output("sum", Tensor::allocate(DataType::f32, {elements}));
    return {std::move(name), calls,
            [context](std::size_t count) { return time_in_a_row(count, [&] { context->run(); }); },
            [compiled] { return compiled.statistics().kernels.at(0).statistics.runs; }};
}

void take_turn(Way& way) {
    way.time(1);  // Wakes what has gone to sleep during the others' turns.
    const std::uint64_t before = way.calls_received();
    const Nanoseconds time = way.time(way.calls_per_turn);
    if (way.calls_received() - before != way.calls_per_turn)
        fail(ErrorCode::internal, way.name, ": calls were lost");
    way.nanoseconds_per_call.push_back(time.count() / static_cast<double>(way.calls_per_turn));
}

}  // namespace

int main(int count, char** words) try {
    const std::string asked = count > 1 ? words[1] : "51";
    int rounds = 0;
    if (count > 2 || !(std::istringstream(asked) >> rounds) || rounds < 1) {
        std::fputs("usage: tools/bench --calls [ROUNDS]\n", stderr);
        return 2;
    }
    const core::LoadedPlugin loaded = core::load_plugin(IDLE_PLUGIN, {});
    const core::LoadedPlugin child =
        core::isolation::load_in_child({.name = "idle", .library = IDLE_PLUGIN}, {KERNEL_SERVER});
    Launcher direct(nullptr);
    Launcher through_abi(&loaded);
    Launcher isolated(&child);
    std::array ways{direct.in_a_row("A virtual call, as the peer", 1'000'000),
                    through_abi.in_a_row("Through the ABI", 500'000),
                    isolated.in_a_row("Through isolation", 5'000),
                    isolated.after_pauses("Through isolation, after a pause of 1 ms", 20),
                    whole_runs("`bp_context_run`", 50'000, Isolation::none),
                    whole_runs("`bp_context_run`, isolated", 5'000, Isolation::full)};
    for (int round = 0; round < rounds; ++round) std::ranges::for_each(ways, take_turn);

    std::printf("A kernel that does nothing, in %d rounds.\n\n", rounds);
    std::printf("| One call | Median, ns | Fastest round | Slowest round |\n|---|--:|--:|--:|\n");
    for (Way& way : ways) {
        std::vector<double>& times = way.nanoseconds_per_call;
        std::ranges::sort(times);
        std::printf("| %s | %.1f | %.1f | %.1f |\n", way.name.c_str(), times[times.size() / 2], times.front(),
                    times.back());
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
