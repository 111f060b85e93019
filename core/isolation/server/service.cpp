#include "isolation/server/service.hpp"

#include <backplane/graph/flat_reader.hpp>

namespace backplane::core::isolation {
namespace {

using calls::Buffers;
using calls::Symbols;

/// A weight in the heap, which the host keeps there until this is gone.
class BorrowedWeight final : public WeightStorage {
public:
    BorrowedWeight(const HeapView& heap, Address address, std::uint64_t size)
        : header_(heap.object_at<WeightHeader>(address)),
          bytes_(heap.bytes_at(address + sizeof(WeightHeader), size)) {}
    BorrowedWeight(const BorrowedWeight&) = delete;
    BorrowedWeight& operator=(const BorrowedWeight&) = delete;
    ~BorrowedWeight() override { --header_.loans; }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return bytes_; }

private:
    WeightHeader& header_;
    std::span<const std::byte> bytes_;
};

template <typename T>
T& required(T* object, const char* what) {
    if (object == nullptr) fail(ErrorCode::unsupported, "this plugin has no ", what);
    return *object;
}

}  // namespace

Service::Service(Dispatcher& dispatcher, HeapView heap, Logger logger)
    : dispatcher_(dispatcher), heap_(heap), logger_(std::move(logger)) {
    dispatcher_.on(calls::load, [this](const std::string& version, const std::string& library) {
        if (version != BACKPLANE_VERSION) {
            fail(ErrorCode::incompatible_version, "the kernel server is of Backplane " BACKPLANE_VERSION,
                 ", but the library is of ", version, ". Install Backplane again.");
        }
        plugin_ = load_plugin(library, logger_);
        return Identity{plugin_.name, plugin_.version};
    });
    dispatcher_.on(calls::quit, [this](Job& job) {
        provider_.reset();
        plugin_ = {};
        job.once_answered = [] { std::exit(EXIT_SUCCESS); };
    });
    dispatcher_.on(calls::destroy, [this](Id id) { objects_.remove(id); });
    serve_discovery();
    serve_provider();
    serve_memory();
    serve_kernels();
    serve_streams();
    serve_profiler();
}

Graph Service::borrow(const SharedGraph& graph) const {
    std::vector<Weight> weights;
    weights.reserve(graph.weights.size());
    for (std::size_t index = 0; index < graph.weights.size(); ++index) {
        weights.push_back(std::make_shared<const BorrowedWeight>(heap_, graph.weights[index],
                                                                 graph.weight_sizes.at(index)));
    }
    return read_flat_graph(graph.flat, weights);
}

DeviceBuffer Service::localized(DeviceBuffer buffer) const {
    if (buffer.space == BP_MEMORY_DEVICE) {
        buffer.space = space_;
    } else if (buffer.handle != nullptr) {
        std::byte* start = heap_.bytes_at(address_of(buffer.handle) + buffer.offset, buffer.size).data();
        // The two mappings agree only up to the size of a page.
        const std::uint64_t alignment = std::uint64_t{1}
                                        << std::countr_zero(address_of(start) | buffer.alignment);
        buffer = {start, 0, buffer.size, alignment, buffer.device, BP_MEMORY_HOST};
    }
    return buffer;
}

Id Service::adopt(Job& job, auto object, std::shared_ptr<const void> parent) {
    const Id id = objects_.add(std::move(object), std::move(parent));
    job.if_abandoned = [this, id] { objects_.remove(id); };
    return id;
}

void Service::serve_discovery() {
    dispatcher_.on(calls::discover_devices, [this] { return plugin_.discovery->discover_devices(); });
    dispatcher_.on(calls::device_details,
                   [this](std::uint32_t index) { return plugin_.discovery->device_details(index); });
    dispatcher_.on(calls::device_is_available,
                   [this](std::uint32_t index) { return plugin_.discovery->is_available(index); });
    dispatcher_.on(calls::telemetry,
                   [this](std::uint32_t index) { return plugin_.discovery->telemetry(index); });
    dispatcher_.on(calls::diagnose, [this] { return plugin_.discovery->diagnose(); });
    dispatcher_.on(calls::list_operators, [this] {
        OperatorLibrary* library = plugin_.discovery->operators();
        return library != nullptr ? library->list() : OperatorList();
    });
    dispatcher_.on(calls::define_operator, [this](WholeGraph& call, std::int64_t version) {
        return to_message(required(plugin_.discovery->operators(), "operators")
                              .define(from_message(std::move(call)), version));
    });
    const auto unused_discovery = [this]() -> HardwareDiscovery& {
        if (provider_) fail(ErrorCode::unsupported, "a kernel server opens only one device");
        return *plugin_.discovery;
    };
    dispatcher_.on(calls::create_provider,
                   [=, this](std::uint32_t index) { provider_ = unused_discovery().create_provider(index); });
    dispatcher_.on(calls::create_compiler, [=, this](const std::string& architecture) {
        provider_ = unused_discovery().create_compiler(architecture);
    });
}

void Service::serve_provider() {
    dispatcher_.on(calls::name, [this] { return provider_->name(); });
    dispatcher_.on(calls::capability, [this] { return provider_->capability(); });
    dispatcher_.on(calls::is_available, [this] { return provider_->is_available(); });
    dispatcher_.on(calls::initialize, [this] {
        provider_->initialize();
        space_ = provider_->memory().space();
        allocates_outputs_ = provider_->capability().allocates_outputs;
    });
    dispatcher_.on(calls::shutdown, [this] { provider_->shutdown(); });
    dispatcher_.on(calls::supports, [this](const SharedGraph& graph, const CompilationOptions& options) {
        return provider_->supports_each(borrow(graph), options);
    });
    dispatcher_.on(calls::supports_group,
                   [this](const SharedGraph& graph, const CompilationOptions& options) {
                       return provider_->supports_group(borrow(graph), options);
                   });
    dispatcher_.on(calls::open_symbols, [this](const SharedGraph& graph, const CompilationOptions& options) {
        return provider_->open_symbols(borrow(graph), options);
    });
    dispatcher_.on(calls::reset_statistics, [this] { provider_->reset_statistics(); });
    dispatcher_.on(calls::compile,
                   [this](Job& job, const SharedGraph& graph, const CompilationOptions& options) {
                       return adopt(job, provider_->compile(borrow(graph), options, job.services));
                   });
    dispatcher_.on(calls::deserialize, [this](Job& job, const SharedGraph& graph,
                                              const CompilationOptions& options, const Bytes& bytes) {
        return adopt(job, provider_->deserialize(bytes, borrow(graph), options, job.services));
    });
    dispatcher_.on(calls::statistics, [this] { return provider_->statistics(); });
    dispatcher_.on(calls::settings, [this] { return provider_->settings(); });
    dispatcher_.on(calls::set_setting, [this](const std::string& key, const std::string& value) {
        provider_->set_setting(key, value);
    });
}

void Service::serve_memory() {
    // What a kernel allocates is not in the heap, so such a device is treated like one with its own memory.
    dispatcher_.on(calls::works_in_heap, [this] { return space_ == BP_MEMORY_HOST && !allocates_outputs_; });
    dispatcher_.on(calls::allocate, [this](std::uint64_t size, std::uint64_t alignment) {
        return provider_->memory().allocate(size, alignment);
    });
    dispatcher_.on(calls::free,
                   [this](const DeviceBuffer& buffer) { provider_->memory().free(localized(buffer)); });
    dispatcher_.on(calls::copy_to_device,
                   [this](Address from, std::uint64_t size, const DeviceBuffer& to, Id stream) {
                       provider_->memory().copy_to_device(heap_.bytes_at(from, size), localized(to),
                                                          objects_.get_optional<Stream>(stream).get());
                   });
    dispatcher_.on(calls::copy_from_device, [this](const DeviceBuffer& from, Address to, Id stream) {
        provider_->memory().copy_from_device(localized(from), heap_.bytes_at(to, from.size),
                                             objects_.get_optional<Stream>(stream).get());
    });
    dispatcher_.on(calls::copy_between, [this](const DeviceBuffer& from, const DeviceBuffer& to, Id stream) {
        provider_->memory().copy_between(localized(from), localized(to),
                                         objects_.get_optional<Stream>(stream).get());
    });
    dispatcher_.on(calls::are_compatible, [this](const DeviceBuffer& first, const DeviceBuffer& second) {
        return provider_->memory().are_compatible(localized(first), localized(second));
    });
    dispatcher_.on(calls::synchronize_device, [this] { provider_->memory().synchronize(); });
    dispatcher_.on(calls::memory_info, [this] { return provider_->memory().info(); });
}

void Service::serve_kernels() {
    const auto kernel = [this](Id id) { return objects_.get<CustomKernel>(id); };
    dispatcher_.on(calls::execute,
                   [=, this](Job& job, Id id, const Symbols& symbols, Buffers& inputs, Buffers& outputs,
                             const DeviceBuffer& scratch, Id state, Id stream) {
                       for (DeviceBuffer& buffer : inputs) buffer = localized(buffer);
                       for (DeviceBuffer& buffer : outputs) buffer = localized(buffer);
                       kernel(id)->execute({symbols, inputs, outputs, localized(scratch),
                                            objects_.get_optional<KernelState>(state).get(),
                                            objects_.get_optional<Stream>(stream).get(), job.services});
                       return allocates_outputs_ ? outputs : Buffers();
                   });
    dispatcher_.on(calls::prepare, [=, this](Job& job, Id id, const Symbols& symbols) {
        const std::shared_ptr<CustomKernel> parent = kernel(id);
        std::unique_ptr<KernelState> state = parent->prepare(symbols, job.services);
        const std::uint64_t scratch_bytes = state ? state->scratch_bytes : 0;
        return PreparedState{adopt(job, std::move(state), parent), scratch_bytes};
    });
    dispatcher_.on(calls::warm_up, [=](Job& job, Id id, const Symbols& symbols) {
        kernel(id)->warm_up(symbols, job.services);
    });
    dispatcher_.on(calls::memory_use, [=](Id id) { return kernel(id)->memory_use(); });
    dispatcher_.on(calls::kernel_info, [=](Id id) { return kernel(id)->info(); });
    dispatcher_.on(calls::kernel_statistics, [=](Id id) { return kernel(id)->statistics(); });
    dispatcher_.on(calls::serialize, [=](Id id) { return kernel(id)->serialize(); });
    dispatcher_.on(calls::export_files, [=](Id id) { return kernel(id)->export_files(); });
}

void Service::serve_streams() {
    const auto stream = [this](Id id) { return objects_.get<Stream>(id); };
    const auto event = [this](Id id) { return objects_.get<Event>(id); };
    dispatcher_.on(calls::create_stream, [this] { return objects_.add(provider_->create_stream()); });
    dispatcher_.on(calls::record, [=, this](Id id) { return objects_.add(stream(id)->record()); });
    dispatcher_.on(calls::wait_for, [=](Id id, Id awaited) { stream(id)->wait_for(*event(awaited)); });
    dispatcher_.on(calls::synchronize, [=](Id id) { stream(id)->synchronize(); });
    dispatcher_.on(calls::is_done, [=](Id id) { return event(id)->is_done(); });
    dispatcher_.on(calls::wait, [=](Id id) { event(id)->wait(); });
}

void Service::serve_profiler() {
    const auto profiler = [this]() -> HardwareProfiler& {
        return required(provider_->profiler(), "profiler");
    };
    dispatcher_.on(calls::has_profiler, [this] { return provider_->profiler() != nullptr; });
    dispatcher_.on(calls::start_profile, [=](const std::string& session) { profiler().start(session); });
    dispatcher_.on(calls::stop_profile, [=](const std::string& session) { profiler().stop(session); });
    dispatcher_.on(calls::profile_summary,
                   [=](const std::string& session) { return profiler().summary(session); });
    dispatcher_.on(calls::reset_profiles, [=] { profiler().reset(); });
    dispatcher_.on(calls::profile_timeline,
                   [=](const std::string& session) { return profiler().timeline(session); });
    dispatcher_.on(calls::forget_profile, [=](const std::string& session) { profiler().forget(session); });
}

}  // namespace backplane::core::isolation
