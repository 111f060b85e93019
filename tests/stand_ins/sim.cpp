// An accelerator that takes f32 add, mul, broadcast and reshape. Its buffers are opaque, and queued work
// happens only when it is waited for, so a host that skips a copy or a wait gets wrong numbers.
//
//   sim:0 plain    sim:1 static shapes only    sim:2 allocates its outputs    sim:3 two nodes a group
//
// With the setting "fail" = "1", executions fail with `device_lost`. With "lost" they do so for good, and the
// provider is no longer available. The option "broken_compiler" is the index of a device that then cannot
// compile a product. It imports host memory at multiples of 64 bytes, and counts a launch for each node.
//
// The options below each plant a fault, and their value is its relative error, which may be "nan":
//
//   wrong_mul         the last element of each product
//   wrong_fused_add   the last element of a sum that reads a product of the same kernel
//   wrong_once        the last element of each product, in the first kernel that is compiled

#include <backplane/sdk.hpp>

namespace {

using namespace backplane;

class SimMemory final : public DeviceMemory {
public:
    explicit SimMemory(std::uint32_t device) : device_(device) {}

    /// The handle is the address of a vector, not of its elements, which start out as NaN.
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        if (size > (1U << 30U)) fail(ErrorCode::out_of_memory, "sim cannot allocate ", size, " bytes");
        auto storage = std::make_unique<std::vector<std::byte>>(size, std::byte{0xff});
        void* handle = storage.get();
        const std::scoped_lock lock(mutex_);
        live_.emplace(handle, std::move(storage));
        return {handle, 0, size, alignment, device_, BP_MEMORY_DEVICE};
    }

    DeviceBuffer import_host_memory(std::span<std::byte> memory) override {
        if (reinterpret_cast<std::uintptr_t>(memory.data()) % 64 != 0)
            fail(ErrorCode::unsupported, "sim imports only at multiples of 64 bytes");
        const std::scoped_lock lock(mutex_);
        imported_.emplace(memory.data(), memory);
        return {memory.data(), 0, memory.size(), 64, device_, BP_MEMORY_SHARED};
    }

    void free(const DeviceBuffer& buffer) noexcept override {
        const std::scoped_lock lock(mutex_);
        if (const auto found = imported_.find(buffer.handle); found != imported_.end())
            imported_.erase(found);
        live_.erase(buffer.handle);
    }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        WorkerStream::submit(stream, [=, this] { std::ranges::copy(from, bytes(to, from.size()).begin()); });
    }

    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        WorkerStream::submit(stream, [=, this] { std::ranges::copy(bytes(from, from.size), to.begin()); });
    }

    void synchronize() override { streams.wait_until_idle(); }

    [[nodiscard]] MemoryInfo info() const override {
        const std::scoped_lock lock(mutex_);
        std::uint64_t total = 0;
        for (const auto& [handle, storage] : live_) total += storage->size();
        return {.allocated_bytes = total};
    }

    std::span<std::byte> bytes(const DeviceBuffer& buffer, std::size_t size) {
        if (size == 0) return {};
        const std::scoped_lock lock(mutex_);
        std::span<std::byte> whole;
        if (const auto own = live_.find(buffer.handle); own != live_.end()) whole = *own->second;
        if (const auto lent = imported_.find(buffer.handle); lent != imported_.end()) whole = lent->second;
        if (size > buffer.size || buffer.offset + size > whole.size()) {
            fail(ErrorCode::invalid_argument, "the buffer is freed, too small, or not of sim:", device_);
        }
        return whole.subspan(buffer.offset, size);
    }

    WorkerStreams streams;

private:
    std::uint32_t device_;
    mutable std::mutex mutex_;
    std::map<void*, std::unique_ptr<std::vector<std::byte>>> live_;
    std::multimap<void*, std::span<std::byte>> imported_;
};

struct Device {
    HardwareCapability capability;
    SimMemory memory;
    HostTimerProfiler profiler;
    std::atomic<bool> failing;
    std::atomic<bool> is_lost = false;
    std::atomic<std::uint64_t> launches = 0;
};

float element_of(const Graph& graph, const Node& node, const std::vector<std::vector<float>>& values,
                 const SymbolValues& symbols, std::size_t position) {
    const std::vector<float>& first = values[node.inputs[0]];
    if (node.op == Op::add) return first[position] + values[node.inputs[1]][position];
    if (node.op == Op::mul) return first[position] * values[node.inputs[1]][position];
    if (node.op == Op::reshape) return first[position];
    const auto from = evaluate(graph.shape(node.inputs[0]), symbols);
    const auto to = evaluate(graph.shape(node.output()), symbols);
    std::size_t source = 0;
    for (std::size_t axis = to.size(), stride = 1; axis-- > 0; position /= to[axis], stride *= from[axis]) {
        source += position % to[axis] % from[axis] * stride;
    }
    return first[source];
}

struct PlantedErrors {
    float mul = 0;
    float fused_add = 0;

    [[nodiscard]] float of(const Graph& graph, const Node& node) const {
        const auto is_read_product = [&](const Node& other) {
            return other.op == Op::mul && std::ranges::count(node.inputs, other.output()) != 0;
        };
        if (node.op == Op::add && fused_add != 0 && std::ranges::any_of(graph.nodes, is_read_product))
            return fused_add;
        return node.op == Op::mul ? mul : 0;
    }
};

float error_option(const CompilationOptions& options, std::string_view key) {
    const auto found = options.provider_options.find(key);
    return found == options.provider_options.end() ? 0 : std::stof(found->second);
}

constexpr std::array saved_form{std::byte{'s'}, std::byte{'i'}, std::byte{'m'}};

class SimKernel final : public CustomKernel {
public:
    SimKernel(Device& device, Graph graph, PlantedErrors errors = {})
        : device_(device), graph_(std::move(graph)), errors_(errors) {
        for (const Node& node : graph_.nodes) {
            for (const Origin& origin : node.origins) step_.nodes.push_back(origin.name);
        }
        step_.name = "execute " + list_text(step_.nodes);
    }

    void execute(const Execution& execution) override {
        execution.services.cancellation.throw_if_requested();
        std::size_t allocated = 0;
        try {
            for (; device_.capability.allocates_outputs && allocated < execution.outputs.size(); ++allocated)
                execution.outputs[allocated] =
                    device_.memory.allocate(execution.outputs[allocated].size, 256);
            WorkerStream::submit(execution.stream,
                                 [this, symbols = bind_symbols(symbols_of(graph_), execution.symbols),
                                  inputs = std::vector(execution.inputs.begin(), execution.inputs.end()),
                                  outputs = std::vector(execution.outputs.begin(), execution.outputs.end())] {
                                     run(symbols, inputs, outputs);
                                 });
        } catch (...) {
            // The host takes them over only from a call that succeeds.
            for (const DeviceBuffer& output : execution.outputs.first(allocated)) device_.memory.free(output);
            throw;
        }
    }

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        std::uint64_t bytes = 0;
        for (const Node& node : graph_.nodes) bytes += node.weight ? node.weight->bytes().size() : 0;
        return bytes;
    }

    [[nodiscard]] std::vector<std::byte> serialize() const override {
        return {saved_form.begin(), saved_form.end()};
    }

private:
    void run(const SymbolValues& symbols, std::span<const DeviceBuffer> inputs,
             std::span<const DeviceBuffer> outputs) {
        const auto timer = device_.profiler.time(step_);
        if (device_.failing || device_.is_lost) fail(ErrorCode::device_lost, "sim was told to fail");
        std::vector<std::vector<float>> values;
        values.reserve(graph_.values.size());
        for (const Value& value : graph_.values)
            values.emplace_back(evaluate(value.type.element_count(), symbols));
        const auto bytes_of = [&](ValueId value) { return std::as_writable_bytes(std::span(values[value])); };
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            const std::span<std::byte> to = bytes_of(graph_.inputs.at(i));
            std::ranges::copy(device_.memory.bytes(inputs[i], to.size()), to.begin());
        }
        for (const Node& node : graph_.nodes) {
            if (node.op == Op::constant) {
                std::ranges::copy(node.weight->bytes(), bytes_of(node.output()).begin());
                continue;
            }
            ++device_.launches;
            std::vector<float>& result = values[node.output()];
            for (std::size_t i = 0; i < result.size(); ++i)
                result[i] = element_of(graph_, node, values, symbols, i);
            if (!result.empty()) result.back() *= 1 + errors_.of(graph_, node);
        }
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const std::span<std::byte> from = bytes_of(graph_.outputs.at(i));
            std::ranges::copy(from, device_.memory.bytes(outputs[i], from.size()).begin());
        }
    }

    Device& device_;
    Graph graph_;
    PlantedErrors errors_;
    KernelStep step_;
};

class SimProvider final : public CustomHardwareProvider {
public:
    SimProvider(const HardwareDevice& device, Host host)
        : index_(device.index), host_(host), device_{device.capability, SimMemory(device.index), {}, false} {}

    [[nodiscard]] std::string name() const override { return "sim"; }
    [[nodiscard]] HardwareCapability capability() const override { return device_.capability; }
    [[nodiscard]] bool is_available() const override { return !device_.is_lost; }
    void initialize() override { host_.log(LogLevel::debug, "initialize ", index_); }
    void shutdown() noexcept override { host_.log(LogLevel::debug, "shutdown ", index_); }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions&) const override {
        if (node.op != Op::other && !is_primitive(node.op)) return Support::decompose();
        if (std::ranges::count(device_.capability.operations, name_of(node)) == 0) {
            return Support::no(concatenate("sim has no ", name_of(node)));
        }
        return graph.type(node.output()).element == DataType::f32 ? Support::native()
                                                                  : Support::no("sim has only f32");
    }

    [[nodiscard]] GroupSupport supports_group(const Graph&, const CompilationOptions&) const override {
        return index_ == 3 ? GroupSupport{2, "sim:3 takes two nodes at a time"} : GroupSupport{};
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        services.cancellation.throw_if_requested();
        if (device_.capability.static_shapes_only && !symbols_of(subgraph).empty()) {
            fail(ErrorCode::compile_failed, "sim:1 takes static shapes only");
        }
        const auto broken = options.provider_options.find("broken_compiler");
        if (broken != options.provider_options.end() && broken->second == concatenate(index_) &&
            std::ranges::count(subgraph.nodes, Op::mul, &Node::op) != 0)
            fail(ErrorCode::compile_failed, "no instruction matches mul");
        PlantedErrors errors{error_option(options, "wrong_mul"), error_option(options, "wrong_fused_add")};
        if (!has_compiled_.exchange(true)) errors.mul += error_option(options, "wrong_once");
        return std::make_unique<SimKernel>(device_, subgraph, errors);
    }

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions&, const Services&) override {
        if (!std::ranges::equal(bytes, saved_form)) fail(ErrorCode::invalid_argument, "not a sim kernel");
        return std::make_unique<SimKernel>(device_, subgraph);
    }

    DeviceMemory& memory() override { return device_.memory; }
    std::unique_ptr<Stream> create_stream() override {
        return device_.memory.streams.create(WorkStart::when_awaited);
    }
    HardwareProfiler* profiler() override { return &device_.profiler; }

    [[nodiscard]] ProviderStats statistics() const override { return {.launches = device_.launches.load()}; }
    [[nodiscard]] Settings settings() const override { return {{"fail", device_.failing ? "1" : "0"}}; }
    void set_setting(std::string_view key, std::string_view value) override {
        if (key != "fail") CustomHardwareProvider::set_setting(key, value);
        device_.failing = value == "1";
        if (value == "lost") device_.is_lost = true;
    }

private:
    std::uint32_t index_;
    Host host_;
    Device device_;
    std::atomic<bool> has_compiled_ = false;
};

class SimDiscovery final : public HardwareDiscovery {
public:
    explicit SimDiscovery(Host host) : host_(host) {}

    std::vector<HardwareDevice> discover_devices() override {
        std::vector<HardwareDevice> devices(4);
        for (std::uint32_t index = 0; index < devices.size(); ++index) {
            devices[index] = {
                .index = index,
                .uuid = concatenate("5151abcd-0000-0000-0000-00000000000", index),
                .pci_address = concatenate("0000:a", index, ":00.0"),
                .name = "Simulated accelerator",
                .vendor = "Backplane",
                .type = DeviceType::npu,
                .realization = Realization::stand_in,
                .capability = {.data_types = {DataType::f32},
                               .operations = {"add", "mul", "broadcast", "reshape"},
                               .options = {"wrong_mul", "wrong_fused_add", "wrong_once", "broken_compiler"},
                               .static_shapes_only = index == 1,
                               .allocates_outputs = index == 2}};
        }
        return devices;
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        return std::make_unique<SimProvider>(device_details(index), host_);
    }

private:
    Host host_;
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(SimDiscovery)
