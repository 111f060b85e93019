#include "conformance/groups.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

/// A workload, its kernel's bytes, and what that kernel gave.
struct Saved : Workload {
    Bytes bytes;
    HostTensors outputs;
};

/// False if `call` is unsupported, as either direction may be for any kernel.
bool is_supported(const std::string& activity, const std::function<void()>& call) {
    const std::optional<Error> error = error_of(call);
    if (error) expect(error->code() == ErrorCode::unsupported, activity, " failed: ", error->what());
    return !error;
}

/// The kernels themselves are gone afterwards.
std::vector<Saved> saved_workloads(Rig& rig) {
    std::vector<Saved> all;
    for_each_workload(rig, [&](Proven& work) {
        Bytes bytes;
        if (!is_supported("serialising", [&] { bytes = work.kernel->serialize(); })) return;
        all.push_back({Workload{work.trial, work.sample}, bytes,
                       run_rightly(rig, *work.kernel, work.trial.graph, work.sample, rig.services())});
    });
    if (all.empty()) skip("it does not serialise its kernels");
    return all;
}

std::unique_ptr<CustomKernel> restore(const Rig& rig, const Saved& saved, const Bytes& bytes) {
    auto kernel = rig.provider().deserialize(bytes, saved.trial.graph, rig.options(), rig.services());
    expect(kernel != nullptr, "it gave no kernel");
    return kernel;
}

void expect_restored(const Rig& rig, const std::vector<Saved>& all) {
    bool restored_any = false;
    for (const Saved& saved : all) {
        during(saved.trial.description(saved.sample.symbols) + ", restored from its bytes", [&] {
            std::unique_ptr<CustomKernel> kernel;
            if (!is_supported("loading", [&] { kernel = restore(rig, saved, saved.bytes); })) return;
            const HostTensors outputs =
                run_rightly(rig, *kernel, saved.trial.graph, saved.sample, rig.services());
            if (rig.capability().deterministic) expect_same_bits(outputs, saved.outputs);
            restored_any = true;
        });
    }
    if (!restored_any) skip("it does not load serialised kernels");
}

void check_round_trip(Rig& rig) {
    expect_restored(rig, saved_workloads(rig));
}

void check_new_provider(Rig& rig) {
    const std::vector<Saved> all = saved_workloads(rig);
    rig.reopen();
    expect_restored(rig, all);
}

/// Any error will do, at any time. Wrong numbers will not.
void expect_error_or_right(const Rig& rig, const Saved& saved, const Bytes& bytes) {
    std::unique_ptr<CustomKernel> kernel;
    std::optional<Prepared> prepared;
    std::optional<Launch> launch;
    const auto error = error_of([&] {
        kernel = restore(rig, saved, bytes);
        prepared.emplace(*kernel, saved.trial.graph, saved.sample.symbols, rig.services());
        launch.emplace(rig, *prepared, saved.sample.inputs).start();
    });
    if (!error) expect_agreement(launch->finish(), saved.sample.expected);
}

void check_damaged_bytes(Rig& rig) {
    for (const Saved& saved : saved_workloads(rig)) {
        const std::string subject = saved.trial.description(saved.sample.symbols);
        const auto size = std::ssize(saved.bytes);
        for (const std::ptrdiff_t kept :
             std::set<std::ptrdiff_t>{0, 1, 8, size / 4, size / 2, size - 4, size - 1}) {
            if (kept < 0 || kept >= size) continue;
            during(concatenate(subject, ", restored from ", kept, " of its ", size, " bytes"), [&] {
                expect_error_or_right(rig, saved, {saved.bytes.begin(), saved.bytes.begin() + kept});
            });
        }
        during(subject + ", restored from random bytes",
               [&] { expect_error_or_right(rig, saved, random_bytes(saved.bytes.size(), rig.random())); });
    }
}

}  // namespace

Checks serialization_checks() {
    return {
        plain_check("serialization/round_trip", check_round_trip),
        plain_check("serialization/new_provider", check_new_provider),
        plain_check("serialization/damaged_bytes", check_damaged_bytes),
    };
}

}  // namespace backplane::core::conformance
