#include <backplane/record_fields.hpp>

#include "plugins/proxies.hpp"

namespace backplane::core {
namespace {

/// Catches a caller who mixes up the objects of a plugin and those of another provider.
template <typename Proxy, typename Interface>
auto* handle_behind(Interface* object, const char* what) {
    const auto* proxy = dynamic_cast<const Proxy*>(object);
    if (proxy == nullptr && object != nullptr) {
        fail(ErrorCode::invalid_argument, "the ", what, " belongs to another provider");
    }
    return proxy != nullptr ? proxy->handle() : nullptr;
}

class EventProxy final : public Event {
public:
    EventProxy(const bp_streams_table& table, Owned<bp_event> handle)
        : table_(table), handle_(std::move(handle)) {}

    [[nodiscard]] bp_event* handle() const { return handle_.get(); }
    [[nodiscard]] bool is_done() const override { return receive_flag(table_.is_done, handle()); }
    void wait() override { call_checked(table_.wait, handle()); }

private:
    const bp_streams_table& table_;
    Owned<bp_event> handle_;
};

class StreamProxy final : public Stream {
public:
    StreamProxy(const bp_streams_table& table, Owned<bp_stream> handle)
        : table_(table), handle_(std::move(handle)) {}

    [[nodiscard]] bp_stream* handle() const { return handle_.get(); }

    std::unique_ptr<Event> record() override {
        bp_event* event = nullptr;
        call_checked(table_.record, handle(), &event);
        return std::make_unique<EventProxy>(table_, Owned(event, table_.destroy_event));
    }

    void wait_for(Event& event) override {
        if (table_.wait_for == nullptr) return Stream::wait_for(event);
        call_checked(table_.wait_for, handle(), handle_behind<EventProxy>(&event, "event"));
    }

    void synchronize() override {
        if (table_.synchronize == nullptr) return Stream::synchronize();
        call_checked(table_.synchronize, handle());
    }

private:
    const bp_streams_table& table_;
    Owned<bp_stream> handle_;
};

class MemoryProxy final : public DeviceMemory {
public:
    MemoryProxy(const bp_memory_table& table, bp_provider* provider) : table_(table), provider_(provider) {}

    [[nodiscard]] bp_memory_space space() const override {
        bp_memory_space space = DeviceMemory::space();
        if (table_.space != nullptr) call_checked(table_.space, provider_, &space);
        return space;
    }

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        DeviceBuffer buffer{};
        call_checked(table_.allocate, provider_, size, alignment, &buffer);
        return buffer;
    }

    DeviceBuffer import_host_memory(std::span<std::byte> memory) override {
        if (table_.import_host_memory == nullptr) return DeviceMemory::import_host_memory(memory);
        DeviceBuffer buffer{};
        call_checked(table_.import_host_memory, provider_, memory.data(), memory.size(), &buffer);
        return buffer;
    }

    void free(const DeviceBuffer& buffer) noexcept override { table_.free(provider_, &buffer); }

    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override {
        expect_room(from.size(), to.size);
        call_checked(table_.copy_to_device, provider_, from.data(), from.size(), &to, handle_of(stream));
    }

    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override {
        expect_room(from.size, to.size());
        call_checked(table_.copy_from_device, provider_, &from, to.data(), to.size(), handle_of(stream));
    }

    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        expect_room(from.size, to.size);
        if (table_.copy_between == nullptr) return DeviceMemory::copy_between(from, to, stream);
        call_checked(table_.copy_between, provider_, &from, &to, handle_of(stream));
    }

    [[nodiscard]] bool are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const override {
        if (table_.are_compatible == nullptr) return DeviceMemory::are_compatible(first, second);
        return receive_flag(table_.are_compatible, provider_, &first, &second);
    }

    void synchronize() override {
        if (table_.synchronize != nullptr) call_checked(table_.synchronize, provider_);
    }

    [[nodiscard]] MemoryInfo info() const override {
        return table_.info != nullptr ? receive_record<MemoryInfo>(table_.info, provider_) : MemoryInfo{};
    }

private:
    const bp_memory_table& table_;
    bp_provider* provider_;
};

class StateProxy final : public KernelState {
public:
    StateProxy(Owned<bp_kernel_state> handle, std::uint64_t scratch) : handle_(std::move(handle)) {
        scratch_bytes = scratch;
    }

    [[nodiscard]] bp_kernel_state* handle() const { return handle_.get(); }

private:
    Owned<bp_kernel_state> handle_;
};

class KernelProxy final : public CustomKernel {
public:
    KernelProxy(const Connection& connection, Owned<bp_kernel> handle)
        : connection_(connection), table_(connection.kernel), handle_(std::move(handle)) {}

    void execute(const Execution& execution) override {
        const bp_services services = to_c(execution.services);
        const bp_execution lent{.struct_size = sizeof(bp_execution),
                                .symbols = execution.symbols.data(),
                                .symbol_count = execution.symbols.size(),
                                .inputs = execution.inputs.data(),
                                .input_count = execution.inputs.size(),
                                .outputs = execution.outputs.data(),
                                .output_count = execution.outputs.size(),
                                .scratch = execution.scratch,
                                .state = handle_behind<StateProxy>(execution.state, "kernel state"),
                                .stream = handle_of(execution.stream),
                                .services = &services,
                                .expiring = execution.expiring.empty() ? nullptr : execution.expiring.data()};
        call_checked(table_.execute, handle_.get(), &lent);
    }

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> symbols,
                                         const Services& services) override {
        if (table_.prepare == nullptr) return nullptr;
        const bp_services lent = to_c(services);
        bp_kernel_state* state = nullptr;
        std::uint64_t scratch_bytes = 0;
        call_checked(table_.prepare, handle_.get(), symbols.data(), symbols.size(), &lent, &state,
                     &scratch_bytes);
        if (state == nullptr && scratch_bytes == 0) return nullptr;
        return std::make_unique<StateProxy>(Owned(state, state != nullptr ? table_.destroy_state : nullptr),
                                            scratch_bytes);
    }

    void warm_up(std::span<const std::int64_t> symbols, const Services& services) override {
        if (table_.warm_up == nullptr) return;
        const bp_services lent = to_c(services);
        call_checked(table_.warm_up, handle_.get(), symbols.data(), symbols.size(), &lent);
    }

    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override {
        RecordReader reader;
        if (table_.memory_use != nullptr) call_checked(table_.memory_use, handle_.get(), reader.writer());
        return reader.field<std::optional<std::uint64_t>>("bytes");
    }

    [[nodiscard]] KernelInfo info() const override {
        return table_.info != nullptr ? receive_record<KernelInfo>(table_.info, handle_.get()) : KernelInfo{};
    }

    [[nodiscard]] std::optional<KernelStats> statistics() const override {
        RecordReader reader;
        if (table_.statistics != nullptr) call_checked(table_.statistics, handle_.get(), reader.writer());
        if (reader.root().children.empty()) return std::nullopt;
        return reader.as<KernelStats>();
    }

    [[nodiscard]] std::vector<std::byte> serialize() const override {
        if (!connection_.serialization) return CustomKernel::serialize();
        StringSink sink;
        call_checked(connection_.serialization->serialize, handle_.get(), sink.sink());
        const std::string written = sink.take();
        const std::span<const std::byte> bytes = std::as_bytes(std::span(written));
        return {bytes.begin(), bytes.end()};
    }

    [[nodiscard]] ExportedFiles export_files() const override {
        if (!connection_.targets || connection_.targets->export_files == nullptr)
            return CustomKernel::export_files();
        return receive_record<ExportedFiles>(connection_.targets->export_files, handle_.get());
    }

private:
    const Connection& connection_;
    const bp_kernel_table& table_;
    Owned<bp_kernel> handle_;
};

}  // namespace

bp_stream* handle_of(Stream* stream) {
    return handle_behind<StreamProxy>(stream, "stream");
}

std::unique_ptr<Stream> make_stream_proxy(const bp_streams_table& table, bp_stream* handle) {
    return std::make_unique<StreamProxy>(table, Owned(handle, table.destroy));
}

std::unique_ptr<DeviceMemory> make_memory_proxy(const bp_memory_table& table, bp_provider* handle) {
    return std::make_unique<MemoryProxy>(table, handle);
}

std::unique_ptr<CustomKernel> make_kernel_proxy(const Connection& connection, bp_kernel* handle) {
    return std::make_unique<KernelProxy>(connection, Owned(handle, connection.kernel.destroy));
}

}  // namespace backplane::core
