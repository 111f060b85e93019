#include "verify/verifier.hpp"

#include <backplane/graph/operations.hpp>

#include "interpreter/interpretation.hpp"
#include "support/blame.hpp"
#include "verify/distance.hpp"
#include "verify/fault_report.hpp"
#include "verify/rounding.hpp"
#include "verify/saved_case.hpp"

namespace backplane::core {
namespace {

/// Keeps the list short where every run fails the interpreter with another index.
constexpr std::size_t most_unchecked_listed = 100;

/// The search does not look into control flow. A custom operator's only reference is its decomposition.
void expect_verifiable(const Graph& graph) {
    for (const Node& node : graph.nodes) {
        if (is_primitive(node.op) || is_composite(node.op) || (node.op == Op::other && !node.regions.empty()))
            continue;
        fail(ErrorCode::unsupported, node.origins.empty() ? "" : concatenate(node.origins.back(), ": "), "'",
             name_of(node), "' cannot be verified");
    }
}

/// Only the first difference is kept and saved.
[[noreturn]] void report(const Suspect& device, const Fault& fault, Findings& findings) {
    Difference difference = describe_fault(device, fault);
    findings.update([&](Verification& verification) {
        ++verification.checked[difference.device];
        if (verification.difference) return;
        if (const std::string& folder = device.options.verify_save_folder; !folder.empty()) {
            try {
                save_case(folder, device, fault, difference.message);
                difference.saved = folder;
                difference.message += concatenate(". The case is saved in '", folder, "'");
            } catch (const Error& error) {
                difference.not_saved = error.what();
                difference.message += concatenate(". The case is not saved: ", error.what());
            }
        }
        verification.difference = difference;
    });
    fail(ErrorCode::mismatch, difference.message);
}

}  // namespace

Verifier::Verifier(Suspect device, Graph subgraph, std::shared_ptr<Findings> findings)
    : device_(std::move(device)),
      subgraph_(std::move(subgraph)),
      symbols_(symbols_of(subgraph_)),
      findings_(std::move(findings)) {}

void Verifier::watch(const Execution& execution, const std::function<void()>& launch) const {
    const SymbolValues symbols = bind_symbols(symbols_, execution.symbols);
    // Read first, in case the kernel writes where it should not.
    const HostTensors inputs = read(execution, execution.inputs, subgraph_.inputs, symbols);
    launch();
    try {
        check(inputs, read(execution, execution.outputs, subgraph_.outputs, symbols), symbols,
              execution.services);
    } catch (...) {
        // The caller takes over a kernel's own outputs only from an execution that succeeds.
        if (device_.details.capability.allocates_outputs) {
            for (const DeviceBuffer& output : execution.outputs) device_.provider.memory().free(output);
        }
        throw;
    }
}

HostTensors Verifier::read(const Execution& execution, std::span<const DeviceBuffer> buffers,
                           std::span<const ValueId> values, const SymbolValues& symbols) const {
    return blaming("running on", device_.details.id, [&] {
        if (execution.stream != nullptr) execution.stream->synchronize();
        return download(device_, buffers, subgraph_, values, symbols);
    });
}

std::optional<HostTensors> Verifier::expected_outputs(const HostTensors& inputs, const SymbolValues& symbols,
                                                      Cancellation cancellation) const try {
    expect_verifiable(subgraph_);
    return interpret_outputs(subgraph_, inputs, symbols, cancellation);
} catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    const UncheckedKernel kernel{device_.details.id, error.what()};
    const auto is_same = [&](const UncheckedKernel& other) {
        return other.device == kernel.device && other.reason == kernel.reason;
    };
    findings_->update([&](Verification& verification) {
        std::vector<UncheckedKernel>& listed = verification.unchecked;
        if (listed.size() < most_unchecked_listed && std::ranges::none_of(listed, is_same))
            listed.push_back(kernel);
    });
    return std::nullopt;
}

void Verifier::check(const HostTensors& inputs, const HostTensors& actual, const SymbolValues& symbols,
                     const Services& services) const {
    const std::optional<HostTensors> expected = expected_outputs(inputs, symbols, services.cancellation);
    if (!expected) return;
    bool is_close = true;
    double error = 0;
    for (std::size_t i = 0; i < actual.size(); ++i) {
        const HostTensor& right = (*expected)[i];
        const Distance distance = distance_between(actual[i], right, allowance_for(right, device_.options));
        is_close = is_close && distance.wrong == 0;
        error = std::max(error, relative_error(distance, right));
    }
    if (!is_close) {
        const std::optional<Fault> fault = find_fault(device_, subgraph_, inputs, actual, symbols, services);
        if (fault) report(device_, *fault, *findings_);
    }
    findings_->update([&](Verification& verification) {
        ++verification.checked[device_.details.id];
        if (!is_close) ++verification.rounding_only;
        verification.largest_error = std::max(verification.largest_error, error);
    });
}

}  // namespace backplane::core
