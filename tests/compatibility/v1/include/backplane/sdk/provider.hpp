#pragma once

#include <backplane/graph/graph.hpp>
#include <backplane/options.hpp>
#include <backplane/sdk/host_memory.hpp>
#include <backplane/sdk/kernel.hpp>
#include <backplane/sdk/profiler.hpp>
#include <backplane/suggestion.hpp>

namespace backplane {

/// A provider's answer about one node.
struct Support {
    enum class Kind : std::uint8_t { native, decompose, no };

    Kind kind = Kind::no;
    std::string reason;

    static Support native() { return {Kind::native, {}}; }
    /// Asks for the pieces of a composite. For a primitive it means no.
    static Support decompose() { return {Kind::decompose, {}}; }
    static Support no(std::string reason) { return {Kind::no, std::move(reason)}; }
};

/// A provider's answer about a group of nodes that it took one by one.
struct GroupSupport {
    /// 0 refuses the group. Less than the group's size makes the host split it and ask again.
    std::size_t most_nodes = SIZE_MAX;
    std::string reason;
};

/// One opened device. `initialize` is called first and `shutdown` last, after its kernels, streams
/// and buffers are gone. In between, any thread may call any method, also at the same time.
class CustomHardwareProvider {
public:
    virtual ~CustomHardwareProvider() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] virtual HardwareCapability capability() const = 0;
    [[nodiscard]] virtual bool is_available() const { return true; }
    virtual void initialize() {}
    virtual void shutdown() noexcept {}

    /// `node` is one of `graph.nodes`, and not a `constant`: those come with the nodes that read them.
    [[nodiscard]] virtual Support supports(const Graph& graph, const Node& node,
                                           const CompilationOptions& options) const = 0;
    /// One answer for each node of `graph`. This is what the host calls.
    [[nodiscard]] virtual std::vector<Support> supports_each(const Graph& graph,
                                                             const CompilationOptions& options) const {
        std::vector<Support> answers;
        answers.reserve(graph.nodes.size());
        for (const Node& node : graph.nodes) {
            answers.push_back(node.op == Op::constant ? Support::native() : supports(graph, node, options));
        }
        return answers;
    }
    [[nodiscard]] virtual GroupSupport supports_group(const Graph& /*subgraph*/,
                                                      const CompilationOptions& /*options*/) const {
        return {};
    }

    /// Under `HardwareCapability::static_shapes_only`: the symbols that the host should leave as they are,
    /// since one kernel serves all their values.
    [[nodiscard]] virtual std::vector<std::string> open_symbols(const Graph& /*subgraph*/,
                                                                const CompilationOptions& /*options*/) const {
        return {};
    }

    /// `subgraph` is valid during the call; its weights last as long as a copy of their handle does.
    virtual std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                                  const Services& services) = 0;
    /// Restores a kernel that was compiled from `subgraph` with `options`.
    virtual std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> /*bytes*/,
                                                      const Graph& /*subgraph*/,
                                                      const CompilationOptions& /*options*/,
                                                      const Services& /*services*/) {
        fail(ErrorCode::unsupported, "this provider cannot load serialised kernels");
    }

    virtual DeviceMemory& memory() { return host_memory_; }
    /// Null for a provider whose calls are all synchronous.
    virtual std::unique_ptr<Stream> create_stream() { return nullptr; }
    /// A stream whose work goes on `native`, which the caller has from the device's own driver and keeps
    /// valid.
    virtual std::unique_ptr<Stream> borrow_stream(void* /*native*/) {
        fail(ErrorCode::unsupported, "this device cannot use the caller's stream");
    }
    /// Null for a provider without one.
    virtual HardwareProfiler* profiler() { return nullptr; }

    /// The host fills in what it counted itself where a figure is absent.
    [[nodiscard]] virtual ProviderStats statistics() const { return {}; }
    /// Starts its counts and times afresh.
    virtual void reset_statistics() {
        if (statistics().operations) fail(ErrorCode::unsupported, name(), " cannot reset its statistics");
    }
    [[nodiscard]] virtual Settings settings() const { return {}; }
    virtual void set_setting(std::string_view key, std::string_view /*value*/) {
        std::vector<std::string> keys;
        for (const auto& setting : settings()) keys.push_back(setting.first);
        fail(ErrorCode::invalid_argument, name(), " has no setting '", key, "'.", suggestion_for(key, keys));
    }

private:
    HostMemory host_memory_;
};

}  // namespace backplane
