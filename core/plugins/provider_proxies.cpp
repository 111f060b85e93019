#include <backplane/c_options.hpp>
#include <backplane/graph/flat_writer.hpp>
#include <backplane/record_fields.hpp>

#include "plugins/operators_proxy.hpp"
#include "plugins/proxies.hpp"

namespace backplane::core {
namespace {

class ProfilerProxy final : public HardwareProfiler {
public:
    ProfilerProxy(const bp_profiling_table& table, bp_provider* provider)
        : table_(table), provider_(provider) {}

    void start(std::string_view session) override {
        call_checked(table_.start, provider_, std::string(session).c_str());
    }
    void stop(std::string_view session) override {
        call_checked(table_.stop, provider_, std::string(session).c_str());
    }
    [[nodiscard]] ProfileSummary summary(std::string_view session) const override {
        return receive_record<ProfileSummary>(table_.summary, provider_, std::string(session).c_str());
    }
    void reset() override { call_checked(table_.reset, provider_); }
    [[nodiscard]] Timeline timeline(std::string_view session) const override {
        if (table_.timeline == nullptr) return {};
        return receive_record<Timeline>(table_.timeline, provider_, std::string(session).c_str());
    }
    void forget(std::string_view session) override {
        if (table_.forget != nullptr) call_checked(table_.forget, provider_, std::string(session).c_str());
    }

private:
    const bp_profiling_table& table_;
    bp_provider* provider_;
};

void take_answer(void* context, std::uint32_t node, bp_support support, const char* reason) {
    auto& answers = *static_cast<std::vector<Support>*>(context);
    if (node >= answers.size()) return;
    guarded(nullptr, [&] {
        if (support == BP_SUPPORT_NATIVE) {
            answers[node] = Support::native();
        } else if (support == BP_SUPPORT_DECOMPOSE) {
            answers[node] = {Support::Kind::decompose, reason != nullptr ? reason : ""};
        } else if (reason != nullptr && *reason != '\0') {
            answers[node] = Support::no(reason);
        }
    });
}

class ProviderProxy final : public CustomHardwareProvider {
public:
    ProviderProxy(std::shared_ptr<const Connection> connection, Owned<bp_provider> handle,
                  HardwareCapability discovered)
        : connection_(std::move(connection)),
          table_(connection_->provider),
          handle_(std::move(handle)),
          discovered_(std::move(discovered)) {
        if (connection_->memory) memory_ = make_memory_proxy(*connection_->memory, handle_.get());
        if (connection_->profiling) profiler_.emplace(*connection_->profiling, handle_.get());
    }

    [[nodiscard]] std::string name() const override {
        if (table_.name == nullptr) return connection_->name;
        StringSink name;
        call_checked(table_.name, handle_.get(), name.sink());
        return name.take();
    }

    [[nodiscard]] HardwareCapability capability() const override {
        if (table_.capability == nullptr) return discovered_;
        return receive_record<HardwareCapability>(table_.capability, handle_.get());
    }

    [[nodiscard]] bool is_available() const override {
        return table_.is_available == nullptr || receive_flag(table_.is_available, handle_.get());
    }

    void initialize() override {
        if (table_.initialize != nullptr) call_checked(table_.initialize, handle_.get());
    }

    void shutdown() noexcept override {
        if (table_.shutdown != nullptr) table_.shutdown(handle_.get());
    }

    /// Sends the whole graph, so ask about many nodes through `supports_each`.
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override {
        return supports_each(graph, options).at(&node - graph.nodes.data());
    }

    [[nodiscard]] std::vector<Support> supports_each(const Graph& graph,
                                                     const CompilationOptions& options) const override {
        std::vector<Support> answers(graph.nodes.size());
        const bp_answers sink{sizeof(bp_answers), &answers, take_answer};
        call_checked(table_.supports, handle_.get(), FlatGraph(graph).get(), COptions(options).get(), &sink);
        for (std::size_t i = 0; i < answers.size(); ++i) {
            if (graph.nodes[i].op == Op::constant) answers[i] = Support::native();
            if (answers[i].kind == Support::Kind::no && answers[i].reason.empty()) {
                answers[i].reason =
                    concatenate(connection_->name, " does not take this ", name_of(graph.nodes[i]));
            }
        }
        return answers;
    }

    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions& options) const override {
        GroupSupport support;
        if (table_.supports_group == nullptr) return support;
        StringSink reason;
        call_checked(table_.supports_group, handle_.get(), FlatGraph(subgraph).get(), COptions(options).get(),
                     &support.most_nodes, reason.sink());
        support.reason = reason.take();
        return support;
    }

    [[nodiscard]] std::vector<std::string> open_symbols(const Graph& subgraph,
                                                        const CompilationOptions& options) const override {
        if (table_.open_symbols == nullptr) return {};
        RecordReader reader;
        call_checked(table_.open_symbols, handle_.get(), FlatGraph(subgraph).get(), COptions(options).get(),
                     reader.writer());
        return reader.field<std::vector<std::string>>("symbols");
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        const bp_services lent = to_c(services);
        bp_kernel* kernel = nullptr;
        call_checked(table_.compile, handle_.get(), FlatGraph(subgraph).get(), COptions(options).get(), &lent,
                     &kernel);
        return make_kernel_proxy(*connection_, kernel);
    }

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override {
        if (!connection_->serialization)
            return CustomHardwareProvider::deserialize(bytes, subgraph, options, services);
        const bp_services lent = to_c(services);
        bp_kernel* kernel = nullptr;
        call_checked(connection_->serialization->deserialize, handle_.get(), bytes.data(), bytes.size(),
                     FlatGraph(subgraph).get(), COptions(options).get(), &lent, &kernel);
        return make_kernel_proxy(*connection_, kernel);
    }

    DeviceMemory& memory() override { return memory_ ? *memory_ : CustomHardwareProvider::memory(); }

    std::unique_ptr<Stream> create_stream() override {
        bp_stream* stream = nullptr;
        if (connection_->streams) call_checked(connection_->streams->create, handle_.get(), &stream);
        return stream != nullptr ? make_stream_proxy(*connection_->streams, stream) : nullptr;
    }

    std::unique_ptr<Stream> borrow_stream(void* native) override {
        if (!connection_->streams || connection_->streams->borrow == nullptr)
            return CustomHardwareProvider::borrow_stream(native);
        bp_stream* stream = nullptr;
        call_checked(connection_->streams->borrow, handle_.get(), native, &stream);
        return make_stream_proxy(*connection_->streams, stream);
    }

    HardwareProfiler* profiler() override {
        if (!profiler_) return nullptr;
        const auto has_profiler = connection_->profiling->has_profiler;
        return has_profiler == nullptr || receive_flag(has_profiler, handle_.get()) ? &*profiler_ : nullptr;
    }

    [[nodiscard]] ProviderStats statistics() const override {
        if (table_.statistics == nullptr) return {};
        return receive_record<ProviderStats>(table_.statistics, handle_.get());
    }

    void reset_statistics() override {
        if (table_.reset_statistics == nullptr) return CustomHardwareProvider::reset_statistics();
        call_checked(table_.reset_statistics, handle_.get());
    }

    [[nodiscard]] Settings settings() const override {
        if (table_.settings == nullptr) return {};
        return receive_record<Settings>(table_.settings, handle_.get());
    }

    void set_setting(std::string_view key, std::string_view value) override {
        if (table_.set_setting == nullptr) return CustomHardwareProvider::set_setting(key, value);
        call_checked(table_.set_setting, handle_.get(), std::string(key).c_str(), std::string(value).c_str());
    }

private:
    std::shared_ptr<const Connection> connection_;
    const bp_provider_table& table_;
    Owned<bp_provider> handle_;
    HardwareCapability discovered_;  ///< Stands in for one that the provider does not report.
    std::unique_ptr<DeviceMemory> memory_;
    std::optional<ProfilerProxy> profiler_;
};

class DiscoveryProxy final : public HardwareDiscovery {
public:
    explicit DiscoveryProxy(std::shared_ptr<Connection> connection)
        : connection_(std::move(connection)), table_(connection_->discovery) {}

    std::vector<HardwareDevice> discover_devices() override {
        RecordReader reader;
        call_checked(table_.discover_devices, connection_->discovery_handle(), reader.writer());
        return reader.field<std::vector<HardwareDevice>>("devices");
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        HardwareCapability discovered;
        if (connection_->provider.capability == nullptr) discovered = device_details(index).capability;
        bp_provider* provider = nullptr;
        call_checked(table_.create_provider, connection_->discovery_handle(), index, &provider);
        return std::make_unique<ProviderProxy>(connection_, Owned(provider, connection_->provider.destroy),
                                               std::move(discovered));
    }

    std::unique_ptr<CustomHardwareProvider> create_compiler(std::string_view architecture) override {
        if (!connection_->targets) return HardwareDiscovery::create_compiler(architecture);
        bp_provider* provider = nullptr;
        call_checked(connection_->targets->create_compiler, connection_->discovery_handle(),
                     std::string(architecture).c_str(), &provider);
        return std::make_unique<ProviderProxy>(connection_, Owned(provider, connection_->provider.destroy),
                                               HardwareCapability());
    }

    HardwareDevice device_details(std::uint32_t index) override {
        if (table_.device_details == nullptr) return HardwareDiscovery::device_details(index);
        return receive_record<HardwareDevice>(table_.device_details, connection_->discovery_handle(), index);
    }

    bool is_available(std::uint32_t index) override {
        if (table_.is_available == nullptr) return HardwareDiscovery::is_available(index);
        return receive_flag(table_.is_available, connection_->discovery_handle(), index);
    }

    Telemetry telemetry(std::uint32_t index) override {
        if (table_.telemetry == nullptr) return {};
        return receive_record<Telemetry>(table_.telemetry, connection_->discovery_handle(), index);
    }

    std::vector<Lookup> diagnose() override {
        if (table_.diagnose == nullptr) return {};
        RecordReader reader;
        call_checked(table_.diagnose, connection_->discovery_handle(), reader.writer());
        return reader.field<std::vector<Lookup>>("lookups");
    }

    OperatorLibrary* operators() override {
        if (!operators_ && connection_->operators) {
            operators_ =
                make_operators_proxy(*connection_->operators, connection_->discovery_handle(), connection_);
        }
        return operators_.get();
    }

private:
    std::shared_ptr<Connection> connection_;
    const bp_discovery_table& table_;
    std::shared_ptr<OperatorLibrary> operators_;
};

}  // namespace

std::unique_ptr<HardwareDiscovery> make_discovery_proxy(std::shared_ptr<Connection> connection) {
    return std::make_unique<DiscoveryProxy>(std::move(connection));
}

}  // namespace backplane::core
