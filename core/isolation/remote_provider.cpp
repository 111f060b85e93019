#include "isolation/remote.hpp"
#include "plugins/library.hpp"

namespace backplane::core::isolation {
namespace {

class RemoteProfiler final : public HardwareProfiler {
public:
    explicit RemoteProfiler(Link& link) : link_(link) {}

    void start(std::string_view session) override { link_.call(calls::start_profile, session); }
    void stop(std::string_view session) override { link_.call(calls::stop_profile, session); }
    [[nodiscard]] ProfileSummary summary(std::string_view session) const override {
        return link_.call(calls::profile_summary, session);
    }
    void reset() override { link_.call(calls::reset_profiles); }
    [[nodiscard]] Timeline timeline(std::string_view session) const override {
        return link_.call(calls::profile_timeline, session);
    }
    void forget(std::string_view session) override { link_.call(calls::forget_profile, session); }

private:
    Link& link_;
};

class RemoteProvider final : public CustomHardwareProvider {
public:
    RemoteProvider(std::shared_ptr<Link> link, std::uint32_t index)
        : link_(std::move(link)), index_(index), weights_(link_->heap()), profiler_(*link_) {}

    [[nodiscard]] std::string name() const override { return link_->call(calls::name); }
    [[nodiscard]] HardwareCapability capability() const override { return link_->call(calls::capability); }
    [[nodiscard]] bool is_available() const override {
        return !link_->is_lost() && link_->call(calls::is_available);
    }

    void initialize() override {
        link_->call(calls::initialize);
        memory_ = make_remote_memory(*link_, index_);
    }

    void shutdown() noexcept override {
        link_->end_if_busy();
        link_->call_quietly(calls::shutdown);
    }

    /// Sends the whole graph, so ask about many nodes through `supports_each`.
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override {
        return supports_each(graph, options).at(&node - graph.nodes.data());
    }

    [[nodiscard]] std::vector<Support> supports_each(const Graph& graph,
                                                     const CompilationOptions& options) const override {
        std::vector<Support> answers = link_->call(calls::supports, lend(graph), options);
        if (answers.size() != graph.nodes.size()) link_->reject_answer(calls::supports.name);
        const auto is_declined = [](const Node& node, const Support& answer) {
            return node.op == Op::constant || answer.kind == Support::Kind::no;
        };
        // No compiling follows, which is when the weights would otherwise go.
        if (std::ranges::equal(graph.nodes, answers, is_declined)) weights_.trim();
        return answers;
    }

    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions& options) const override {
        return link_->call(calls::supports_group, lend(subgraph), options);
    }

    [[nodiscard]] std::vector<std::string> open_symbols(const Graph& subgraph,
                                                        const CompilationOptions& options) const override {
        return link_->call(calls::open_symbols, lend(subgraph), options);
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        const Trimming trimming{weights_};
        return make_remote_kernel(*link_, link_->call_with(services, calls::compile, lend(subgraph), options),
                                  weights_);
    }

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override {
        const Trimming trimming{weights_};
        return make_remote_kernel(
            *link_, link_->call_with(services, calls::deserialize, lend(subgraph), options, bytes), weights_);
    }

    DeviceMemory& memory() override {
        if (!memory_) fail(ErrorCode::invalid_argument, "the provider is not initialised");
        return *memory_;
    }

    std::unique_ptr<Stream> create_stream() override {
        const Id id = link_->call(calls::create_stream);
        return id != 0 ? std::make_unique<RemoteStream>(*link_, id) : nullptr;
    }

    std::unique_ptr<Stream> borrow_stream(void* /*native*/) override {
        fail(ErrorCode::unsupported, "an isolated device cannot use the caller's stream");
    }

    HardwareProfiler* profiler() override { return link_->call(calls::has_profiler) ? &profiler_ : nullptr; }

    [[nodiscard]] ProviderStats statistics() const override { return link_->call(calls::statistics); }
    void reset_statistics() override { link_->call(calls::reset_statistics); }
    [[nodiscard]] Settings settings() const override { return link_->call(calls::settings); }
    void set_setting(std::string_view key, std::string_view value) override {
        link_->call(calls::set_setting, key, value);
    }

private:
    /// Once compiling has begun the questions are over, and the weights that no kernel holds can go.
    struct Trimming {
        SharedWeights& weights;
        ~Trimming() { weights.trim(); }
    };

    [[nodiscard]] SharedGraph lend(const Graph& graph) const {
        link_->throw_if_lost();
        return weights_.lend(graph);
    }

    std::shared_ptr<Link> link_;
    std::uint32_t index_;
    mutable SharedWeights weights_;
    RemoteProfiler profiler_;
    std::unique_ptr<DeviceMemory> memory_;
};

class RemoteDiscovery final : public HardwareDiscovery, OperatorLibrary {
public:
    explicit RemoteDiscovery(std::shared_ptr<Link> link) : link_(std::move(link)) {}

    std::vector<HardwareDevice> discover_devices() override { return link_->call(calls::discover_devices); }
    HardwareDevice device_details(std::uint32_t index) override {
        return link_->call(calls::device_details, index);
    }
    bool is_available(std::uint32_t index) override { return link_->call(calls::device_is_available, index); }
    Telemetry telemetry(std::uint32_t index) override { return link_->call(calls::telemetry, index); }
    std::vector<Lookup> diagnose() override { return link_->call(calls::diagnose); }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        link_->call(calls::create_provider, index);
        return std::make_unique<RemoteProvider>(link_, index);
    }

    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override {
        link_->call(calls::create_compiler, architecture);
        return std::make_unique<RemoteProvider>(link_, 0);
    }

    OperatorLibrary* operators() override { return this; }
    OperatorList list() override { return link_->call(calls::list_operators); }
    Graph define(const Graph& call, std::int64_t version) override {
        return from_message(link_->call(calls::define_operator, to_message(call), version));
    }

private:
    std::shared_ptr<Link> link_;
};

}  // namespace

std::filesystem::path installed_server() {
    // Never a relative path, which would run whatever the working directory holds.
    return "/" / own_folder() / "backplane/kernel-server";
}

LoadedPlugin load_in_child(const Manifest& manifest, const ServerSettings& settings, ChildPurpose purpose) {
    // All plugins look at the same time, and together must fit into a limited address space.
    const std::uint64_t heap_bytes = purpose == ChildPurpose::looking ? 4 << 20 : UINT64_MAX;
    const auto link = std::make_shared<Link>(manifest.name, settings, heap_bytes);
    Identity identity = link->call(calls::load, BACKPLANE_VERSION, manifest.library.native());
    return {std::move(identity.name), std::move(identity.version), std::make_shared<RemoteDiscovery>(link),
            [link] { return link->is_lost(); }};
}

}  // namespace backplane::core::isolation
