#include "conformance/offer.hpp"

#include "conformance/launch.hpp"
#include "interpreter/interpretation.hpp"
#include "interpreter/reference.hpp"

namespace backplane::core::conformance {
namespace {

using Kernels = std::vector<std::unique_ptr<CustomKernel>>;

struct Way {
    std::string description;
    Placement placement = Placement::device;
    Stream* stream = nullptr;
};

/// One sample's journey through the subgraphs of an offer.
class Run {
public:
    Run(const Rig& rig, const Partition& parts, const Sample& sample)
        : rig_(rig), parts_(parts), sample_(sample), values_(parts.graph.values.size()) {
        for (std::size_t i = 0; i < sample.inputs.size(); ++i)
            values_[parts.graph.inputs[i]] = sample.inputs[i];
    }

    /// False if the device failed the run, which only a trial that `must_fail` may do.
    bool through(const Kernels& kernels, const Way& way, bool must_fail) {
        for (std::size_t index = 0; index < kernels.size(); ++index) {
            const Subgraph& subgraph = parts_.subgraphs[index];
            const HostTensors inputs = pick(values_, subgraph.inputs);
            if (!kernels[index]) {
                keep(subgraph, interpret_outputs(subgraph.graph, inputs, sample_.symbols, Cancellation()));
                continue;
            }
            const Prepared prepared(*kernels[index], subgraph.graph, sample_.symbols, rig_.services());
            Launch launch(rig_, prepared, inputs, way.placement);
            const std::optional<Error> failure = error_of([&] {
                const Drain drain(way.stream);
                launch.start(way.stream);
                if (way.stream != nullptr) way.stream->synchronize();
            });
            if (failure) {
                expect(must_fail, "the run failed: ", failure->what());
                launch.expect_no_damage();
                return false;
            }
            keep(subgraph, launch.finish());
        }
        return true;
    }

    [[nodiscard]] HostTensors outputs() const { return pick(values_, parts_.graph.outputs); }

private:
    void keep(const Subgraph& subgraph, const HostTensors& results) {
        for (std::size_t i = 0; i < results.size(); ++i) values_[subgraph.outputs[i]] = results[i];
    }

    const Rig& rig_;
    const Partition& parts_;
    const Sample& sample_;
    HostTensors values_;
};

bool has_empty_tensor(const Graph& graph, const SymbolValues& symbols) {
    return std::ranges::any_of(
        graph.values, [&](const Value& value) { return evaluate(value.type.element_count(), symbols) == 0; });
}

Attempt attempt_as_it_is(Rig& rig, const Trial& trial, Demand demand) {
    const std::span sizes(trial_sizes().data(), trial.is_symbolic() ? trial_sizes().size() : 1);
    std::optional<Offer> offer;
    during(trial.description(sizes.front()), [&] { offer.emplace(rig, trial.graph); });
    const std::vector<Subgraph>& subgraphs = offer->parts.subgraphs;
    if (offer->objection &&
        (demand == Demand::every_node || std::ranges::none_of(subgraphs, Offer::is_taken)))
        return {.objection = *offer->objection};

    Kernels kernels;
    during(trial.description(sizes.front()), [&] {
        for (const Subgraph& part : subgraphs)
            kernels.push_back(Offer::is_taken(part) ? rig.compile(part.graph) : nullptr);
    });
    const std::unique_ptr<Stream> stream = rig.provider().create_stream();
    std::vector<Way> ways(1);
    if (stream) ways.push_back({", on a stream", Placement::device, stream.get()});
    // This comes last, since here a write beyond the end is a crash and not a message.
    if (rig.memory().space() == BP_MEMORY_HOST)
        ways.push_back({", in the caller's memory", Placement::caller});

    Attempt result{.ran = true};
    for (const SymbolValues& symbols : sizes) {
        const Sample sample = trial.sample(symbols, rig);
        for (const Way& way : ways) {
            during(trial.description(symbols) + way.description, [&] {
                Run run(rig, offer->parts, sample);
                if (!run.through(kernels, way, trial.must_fail)) return;
                expect(!trial.must_fail, "the run must fail, but did not");
                expect_agreement(run.outputs(), sample.expected);
            });
        }
        result.computed = result.computed || !has_empty_tensor(trial.graph, symbols);
    }
    return result;
}

}  // namespace

Offer::Offer(const Rig& rig, const Graph& graph) {
    // As a second choice rather than a fallback, the interpreter takes back no islands.
    const auto interpreter = make_reference_discovery()->create_provider(0);
    PartitionRequest request;
    request.devices = {{.id = rig.device().id, .provider = &rig.provider(), .options = rig.options()},
                       {.id = std::string(reference_plugin_name), .provider = interpreter.get()}};
    request.no_fallback = true;
    parts = partition(graph, request);
    if (std::ranges::all_of(parts.subgraphs, is_taken)) return;
    const auto declined =
        std::ranges::find_if(parts.seats, [](const auto& seat) { return seat.second.device != 0; });
    objection = declined != parts.seats.end() ? declined->second.reason : "it declines a node";
}

Attempt attempt(Rig& rig, const Trial& trial, Demand demand) {
    if (!trial.is_symbolic()) return attempt_as_it_is(rig, trial, demand);
    Attempt total;
    if (!rig.capability().static_shapes_only) total = attempt_as_it_is(rig, trial, demand);
    if (total.ran) return total;
    for (const SymbolValues& symbols : trial_sizes()) {
        const Attempt fixed = attempt_as_it_is(rig, trial.with_sizes(symbols), demand);
        total.ran = total.ran || fixed.ran;
        total.computed = total.computed || fixed.computed;
        if (total.objection.empty()) total.objection = fixed.objection;
    }
    return total;
}

}  // namespace backplane::core::conformance
