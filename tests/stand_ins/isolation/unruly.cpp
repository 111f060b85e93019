// A device that adds two f32 tensors in ordinary memory, and misbehaves on request. unruly:1 allocates its
// outputs. The options "in_compile" and "in_execute" each take one of the actions below, and the plugin's
// operator example.Triple crashes in version 2 of its domain.

#include <csignal>
#include <fstream>
#include <thread>

#include <unistd.h>

#include <backplane/sdk.hpp>
#include <backplane/sdk/operators.hpp>

namespace {

using namespace backplane;
using namespace std::chrono_literals;

/// Writes over the start of all that the process shares with its host.
void scribble() {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        void* start = nullptr;
        if (line.find("memfd:") != std::string::npos && std::istringstream(line) >> start) {
            std::memset(start, 0, 1U << 18U);
        }
    }
}

void perform(const std::string& action, const Services& services, const Host& host) {
    if (action.empty()) return;
    host.log(LogLevel::warning, "about to ", action, " in process ", getpid());
    if (action == "crash") std::raise(SIGSEGV);
    if (action == "lose") fail(ErrorCode::device_lost, "the card fell out");
    if (action == "ramble") fail(ErrorCode::compile_failed, std::string(200'000, 'x'), "y");
    if (action == "scribble") scribble();
    if (action == "hang" || action == "scribble") std::this_thread::sleep_for(1h);
    for (std::size_t done = 0; action == "report" && done < 30; ++done) {
        services.progress.report("routing", done, 30);
        std::this_thread::sleep_for(100ms);
    }
    for (; action == "await_cancellation"; std::this_thread::sleep_for(1ms)) {
        if (services.cancellation.is_requested()) fail(ErrorCode::cancelled, "unruly saw the cancellation");
    }
}

std::string option(const CompilationOptions& options, std::string_view key) {
    const auto found = options.provider_options.find(key);
    return found == options.provider_options.end() ? "" : found->second;
}

class Sum final : public CustomKernel {
public:
    Sum(std::string action, Host host, DeviceMemory* allocator)
        : action_(std::move(action)), host_(host), allocator_(allocator) {}

    void execute(const Execution& execution) override {
        perform(action_, execution.services, host_);
        DeviceBuffer& output = execution.outputs.front();
        if (allocator_ != nullptr) output = allocator_->allocate(output.size, alignof(float));
        const float* left = host_address<float>(execution.inputs.front());
        std::transform(left, left + (output.size / sizeof(float)),
                       host_address<float>(execution.inputs.back()), host_address<float>(output),
                       std::plus());
    }

private:
    std::string action_;
    Host host_;
    DeviceMemory* allocator_;
};

class UnrulyProvider final : public CustomHardwareProvider {
public:
    UnrulyProvider(std::uint32_t index, Host host) : allocates_outputs_(index == 1), host_(host) {}

    [[nodiscard]] std::string name() const override { return "unruly"; }
    [[nodiscard]] HardwareCapability capability() const override {
        return {.options = {"in_compile", "in_execute"}, .allocates_outputs = allocates_outputs_};
    }
    [[nodiscard]] bool is_available() const override { return !is_unplugged_; }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions&) const override {
        const bool is_sum = node.op == Op::add && graph.type(node.output()).element == DataType::f32;
        return is_sum ? Support::native() : Support::no("unruly only adds");
    }
    [[nodiscard]] GroupSupport supports_group(const Graph&, const CompilationOptions&) const override {
        return {1, {}};
    }

    std::unique_ptr<CustomKernel> compile(const Graph&, const CompilationOptions& options,
                                          const Services& services) override {
        perform(option(options, "in_compile"), services, host_);
        return std::make_unique<Sum>(option(options, "in_execute"), host_,
                                     allocates_outputs_ ? &memory() : nullptr);
    }

    [[nodiscard]] Settings settings() const override {
        return {{"process", concatenate(getpid())}, {"unplugged", is_unplugged_ ? "1" : "0"}};
    }
    void set_setting(std::string_view /*key*/, std::string_view value) override {
        is_unplugged_ = value == "1";
    }

private:
    bool allocates_outputs_;
    Host host_;
    std::atomic<bool> is_unplugged_ = false;
};

class UnrulyDiscovery final : public HardwareDiscovery {
public:
    explicit UnrulyDiscovery(Host host) : host_(host) {
        operators_.add(
            {.name = "example.Triple", .decomposition = [](GraphBuilder& builder, const OperatorCall& call) {
                 if (call.version() == 2) std::raise(SIGSEGV);
                 const ValueId three =
                     builder.broadcast(builder.scalar(DataType::f32, 3), call.type(0).shape);
                 return std::vector{builder.apply(Op::mul, {call.operand(0), three})};
             }});
    }

    std::vector<HardwareDevice> discover_devices() override {
        has_discovered_ = true;
        return {{.index = 0, .realization = Realization::stand_in},
                {.index = 1, .realization = Realization::stand_in}};
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        if (!has_discovered_) fail(ErrorCode::internal, "this process has not looked for devices");
        return std::make_unique<UnrulyProvider>(index, host_);
    }

    OperatorLibrary* operators() override { return &operators_; }

private:
    Host host_;
    Operators operators_;
    bool has_discovered_ = false;
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(UnrulyDiscovery)
