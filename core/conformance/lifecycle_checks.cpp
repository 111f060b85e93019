#include "conformance/groups.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

void check_reopening(Rig& rig) {
    // A device with custom operators alone has no workload, but is opened like any other.
    const std::vector<Workload> work = proven_workloads(rig, 1);
    for (int shutdowns = 1; shutdowns <= 4; ++shutdowns) {
        during(concatenate("after shutdown number ", shutdowns), [&] {
            rig.reopen();
            expect(rig.provider().is_available(), "the provider is not available");
            if (shutdowns == 2) return;  // A provider may also be shut down without having worked.
            const std::unique_ptr<Stream> stream = rig.provider().create_stream();
            if (stream) stream->synchronize();
            for (const auto& [trial, sample] : work)
                run_rightly(rig, *rig.compile(trial.graph), trial.graph, sample, rig.services());
        });
    }
}

/// Spoils its bytes when the last handle goes. They stay readable, so a kernel that kept only their address
/// gives wrong numbers rather than a crash.
class PerishableWeight final : public WeightStorage {
public:
    explicit PerishableWeight(std::shared_ptr<Bytes> bytes) : bytes_(std::move(bytes)) {}
    PerishableWeight(const PerishableWeight&) = delete;
    PerishableWeight& operator=(const PerishableWeight&) = delete;
    ~PerishableWeight() override { std::ranges::fill(*bytes_, std::byte{0x7f}); }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return *bytes_; }

private:
    std::shared_ptr<Bytes> bytes_;
};

void check_outliving_the_graph(Rig& rig) {
    for_each_workload(rig, [&](Proven& work) {
        std::vector<std::shared_ptr<Bytes>> remains;
        Graph graph = work.trial.graph;
        for (Node& node : graph.nodes) {
            if (!node.weight) continue;
            const std::span<const std::byte> bytes = node.weight->bytes();
            node.weight = std::make_shared<PerishableWeight>(
                remains.emplace_back(std::make_shared<Bytes>(bytes.begin(), bytes.end())));
        }
        const auto kernel = rig.compile(graph);
        graph = {};
        during("after its subgraph and the host's handles of its weights were gone",
               [&] { run_rightly(rig, *kernel, work.trial.graph, work.sample, rig.services()); });
    });
}

/// Two states serve by turns, each with new buffers and new inputs.
void check_repeated_runs(Rig& rig) {
    for_each_workload(rig, [&](Proven& work) {
        const Graph& graph = work.trial.graph;
        work.kernel->warm_up(symbol_arguments(graph, small_sizes()), rig.services());
        const std::array states{Prepared(*work.kernel, graph, small_sizes(), rig.services()),
                                Prepared(*work.kernel, graph, large_sizes(), rig.services())};
        // Held, so that no buffer has the address of an old one.
        std::vector<std::unique_ptr<Launch>> earlier;
        for (std::size_t run = 0; run < 6; ++run) {
            const Prepared& prepared = states.at(run % states.size());
            const Sample sample = work.trial.sample(prepared.symbols, rig);
            Launch& launch = *earlier.emplace_back(std::make_unique<Launch>(rig, prepared, sample.inputs));
            during(concatenate("in run ", run + 1, " of two states by turns"),
                   [&] { expect_agreement(launch.run(), sample.expected); });
        }
    });
}

/// A request that comes once it has been asked for so many times.
class Countdown {
public:
    explicit Countdown(int polls) : left_(polls) {}

    [[nodiscard]] Cancellation cancellation() const { return Cancellation(&table_); }

private:
    std::atomic<int> left_;
    bp_cancellation table_{sizeof(bp_cancellation), &left_, [](void* left) -> std::int32_t {
                               return (*static_cast<std::atomic<int>*>(left))-- <= 0 ? 1 : 0;
                           }};
};

/// Whether `work` finished. If not, it must have said that it was cancelled.
bool finishes(const std::function<void()>& work) {
    const std::optional<Error> error = error_of(work);
    if (error)
        expect(error->code() == ErrorCode::cancelled, "its error's code is not cancelled: ", error->what());
    return !error;
}

void check_cancelled_compiling(Rig& rig) {
    for_each_workload(rig, [&](Proven& work) {
        const Graph& graph = work.trial.graph;
        for (const int polls : {0, 2}) {
            during(concatenate("with compiling cancelled after ", polls, " polls"), [&] {
                Countdown countdown(polls);
                const Services services{rig.services().executor, countdown.cancellation()};
                std::unique_ptr<CustomKernel> kernel;
                if (!finishes([&] { kernel = rig.provider().compile(graph, rig.options(), services); }))
                    return;
                expect(kernel != nullptr, "it gave no kernel");
                run_rightly(rig, *kernel, graph, work.sample, rig.services());
            });
        }
        during("after compiling was cancelled",
               [&] { run_rightly(rig, *rig.compile(graph), graph, work.sample, rig.services()); });
    });
}

void check_cancelled_runs(Rig& rig) {
    for_each_workload(rig, [&](Proven& work) {
        const Prepared prepared(*work.kernel, work.trial.graph, work.sample.symbols, rig.services());
        for (const int polls : {0, 1, 3}) {
            during(concatenate("with a run cancelled after ", polls, " polls"), [&] {
                Countdown countdown(polls);
                Launch launch(rig, prepared, work.sample.inputs);
                if (finishes([&] { launch.start(nullptr, countdown.cancellation()); }))
                    return expect_agreement(launch.finish(), work.sample.expected);
                launch.expect_no_damage();
            });
            during("after a run was cancelled", [&] {
                expect_agreement(Launch(rig, prepared, work.sample.inputs).run(), work.sample.expected);
            });
        }
    });
}

}  // namespace

Checks lifecycle_checks() {
    return {
        plain_check("lifecycle/reopen", check_reopening),
        plain_check("lifecycle/kernel_outlives_graph", check_outliving_the_graph),
        plain_check("lifecycle/repeated_runs", check_repeated_runs),
        plain_check("lifecycle/cancellation/compile", check_cancelled_compiling),
        plain_check("lifecycle/cancellation/execute", check_cancelled_runs),
    };
}

}  // namespace backplane::core::conformance
