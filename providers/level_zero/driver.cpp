#include "level_zero/driver.hpp"

#include <bit>
#include <cstring>

#include <fmt/format.h>

#include "codegen/gpu/opencl_c.hpp"
#include "level_zero/compiler.hpp"
#include "level_zero/context.hpp"

namespace backplane::level_zero {
namespace {

using gpu_runtime::Address;
using gpu_runtime::Functions;
using gpu_runtime::Handle;
using gpu_runtime::Result;
using gpu_runtime::Size;

/// The table's functions are given no device, but work on the calling thread's current one.
thread_local Context* current = nullptr;

/// Those that `gpu_runtime` acts on. The others pass as they are, far above its own.
constexpr std::array<std::pair<ze::Result, Result>, 6> results{
    {{ze::not_ready, gpu_runtime::not_ready},
     {ze::out_of_device_memory, gpu_runtime::out_of_memory},
     {ze::out_of_host_memory, gpu_runtime::out_of_memory},
     {ze::unsupported_size, gpu_runtime::out_of_memory},
     {ze::device_lost, gpu_runtime::context_lost},
     {ze::requires_reset, gpu_runtime::context_lost}}};

Result translated(ze::Result result) {
    const auto found = std::ranges::find(results, result, &std::pair<ze::Result, Result>::first);
    return found != results.end() ? found->second : result;
}

/// A module with its one kernel, whose arguments are part of its state.
struct Module {
    ze::Handle handle = nullptr;
    ze::Handle kernel = nullptr;
    ze::u32 arguments = 0;
    std::mutex mutex = {};
};

const PhysicalDevice& physical(int number) {
    return loader().physical_devices.at(number);
}

OrderedList& list_at(Handle stream) {
    return *static_cast<OrderedList*>(stream);
}

PooledEvent& event_at(Handle event) {
    return *static_cast<PooledEvent*>(event);
}

Result give_text(char* to, int size, const std::string& text) {
    text.copy(to, size);
    return ze::success;
}

Result give(auto* to, auto value) {
    *to = value;
    return ze::success;
}

void add_devices(Functions& table) {
    table.initialize = [](unsigned /*flags*/) { return ze::success; };
    table.count_devices = [](int* count) {
        return give(count, static_cast<int>(loader().physical_devices.size()));
    };
    table.get_device = [](int* device, int index) { return give(device, index); };
    table.device_name = [](char* name, int size, int device) {
        return give_text(name, size, text_in(physical(device).properties.name));
    };
    table.pci_address = [](char* address, int size, int device) {
        return give_text(address, size, physical(device).pci_address);
    };
    table.device_uuid = [](void* bytes, int device) {
        return give(static_cast<ze::Uuid*>(bytes), physical(device).properties.uuid);
    };
    table.total_memory = [](Size* bytes, int device) {
        return physical(device).memory_bytes != 0 ? give(bytes, physical(device).memory_bytes)
                                                  : ze::not_available;
    };
    table.reaches_peer = [](int* reaches, int /*device*/, int /*peer*/) { return give(reaches, 0); };
}

Result copy(void* to, const void* from, Size size, Handle stream) {
    return translated(list_at(stream).append(loader().append_copy, to, from, size));
}

void add_memory(Functions& table) {
    table.memory_info = [](Size* unused, Size* total) {
        const MemoryInfo info = current->sysman.memory();
        *unused = info.free_bytes.value_or(0);
        return info.total_bytes ? give(total, *info.total_bytes) : ze::not_available;
    };
    table.allocate = [](Address* address, Size size) {
        void* memory = nullptr;
        const ze::Result result = current->allocate_on_device(size, &memory);
        *address = std::bit_cast<Address>(memory);
        return translated(result);
    };
    table.allocate_pinned = [](void** memory, Size size, unsigned /*flags*/) {
        return translated(current->allocate_on_host(size, memory));
    };
    table.free = [](Address address) {
        return translated(loader().free(current->handle(), std::bit_cast<void*>(address)));
    };
    table.free_pinned = [](void* memory) { return translated(loader().free(current->handle(), memory)); };
    table.address_of_pinned = [](Address* address, void* memory, unsigned /*flags*/) {
        return give(address, std::bit_cast<Address>(memory));
    };
    table.upload = [](Address to, const void* from, Size size, Handle stream) {
        return copy(std::bit_cast<void*>(to), from, size, stream);
    };
    table.download = [](void* to, Address from, Size size, Handle stream) {
        return copy(to, std::bit_cast<void*>(from), size, stream);
    };
    table.copy = [](Address to, Address from, Size size, Handle stream) {
        return copy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), size, stream);
    };
}

void add_streams(Functions& table) {
    table.create_stream = [](Handle* stream, unsigned /*flags*/) {
        const ze::QueueDescription description{.group = current->device.compute_queues};
        ze::Handle list = nullptr;
        const ze::Result result =
            loader().create_list(current->handle(), current->device.handle, &description, &list);
        return result != ze::success ? translated(result) : give(stream, new OrderedList(list));
    };
    table.destroy_stream = [](Handle stream) {
        const std::unique_ptr<OrderedList> list(&list_at(stream));
        return translated(loader().destroy_list(list->handle()));
    };
    table.wait_for_stream = [](Handle stream) {
        PooledEvent* event = nullptr;
        ze::Result result = current->take_event(event);
        if (result != ze::success) return translated(result);
        result = list_at(stream).record(*event);
        if (result == ze::success) result = loader().wait_for_event(event->handle, UINT64_MAX);
        current->give_back(event);
        return translated(result);
    };
}

void add_events(Functions& table) {
    table.create_event = [](Handle* handle, unsigned flags) {
        PooledEvent* event = nullptr;
        if (const ze::Result result = current->take_event(event); result != ze::success)
            return translated(result);
        event->is_timed = (flags & gpu_runtime::untimed_event) == 0;
        return give(handle, event);
    };
    table.destroy_event = [](Handle event) {
        current->give_back(&event_at(event));
        return ze::success;
    };
    table.record_event = [](Handle event, Handle stream) {
        return translated(list_at(stream).record(event_at(event)));
    };
    table.query_event = [](Handle event) { return translated(loader().query_event(event_at(event).handle)); };
    table.wait_for_event = [](Handle event) {
        return translated(loader().wait_for_event(event_at(event).handle, UINT64_MAX));
    };
    table.time_between = [](float* milliseconds, Handle start, Handle end) {
        const ze::DeviceProperties& clock = current->device.properties;
        if (clock.ticks_per_second == 0) return ze::unsupported_feature;
        // The counter wraps, on some devices within minutes.
        const ze::u64 valid = UINT64_MAX >> (64 - std::clamp(clock.timestamp_bits, 1U, 64U));
        const ze::u64 ticks = (*event_at(end).timestamp - *event_at(start).timestamp) & valid;
        return give(milliseconds, static_cast<float>(1e3 * static_cast<double>(ticks) /
                                                     static_cast<double>(clock.ticks_per_second)));
    };
}

Result launch(Handle function, unsigned columns, unsigned rows, unsigned /*layers*/, unsigned threads,
              unsigned /*threads_y*/, unsigned /*threads_z*/, unsigned /*shared_bytes*/, Handle stream,
              void** parameters, void** /*extra*/) {
    Module& module = *static_cast<Module*>(function);
    const std::scoped_lock lock(module.mutex);
    ze::Result result = loader().set_group_size(module.kernel, threads, 1, 1);
    for (ze::u32 index = 0; result == ze::success && index < module.arguments; ++index) {
        // Null means 0 for any argument, and is the only way to say it for an address.
        const auto* value = static_cast<const std::int64_t*>(parameters[index]);
        result = loader().set_argument(module.kernel, index, sizeof(*value), *value != 0 ? value : nullptr);
    }
    const ze::GroupCount groups{columns, rows, 1};
    if (result == ze::success)
        result = list_at(stream).append(loader().append_launch, module.kernel, &groups);
    return translated(result);
}

void add_kernels(Functions& table) {
    table.load_module = [](Handle* handle, const void* image) {
        BinarySize size = 0;
        std::memcpy(&size, image, sizeof(size));
        const ze::ModuleDescription description{.size = size,
                                                .bytes = static_cast<const char*>(image) + sizeof(size)};
        auto module = std::make_unique<Module>();
        const ze::Result result = loader().create_module(current->handle(), current->device.handle,
                                                         &description, &module->handle, nullptr);
        return result != ze::success ? translated(result) : give(handle, module.release());
    };
    table.unload_module = [](Handle handle) {
        const std::unique_ptr<Module> module(static_cast<Module*>(handle));
        if (module->kernel != nullptr) loader().destroy_kernel(module->kernel);
        return translated(loader().destroy_module(module->handle));
    };
    table.find_function = [](Handle* function, Handle handle, const char* name) {
        Module& module = *static_cast<Module*>(handle);
        const ze::KernelDescription description{.name = name};
        ze::KernelProperties properties{};
        ze::Result result = loader().create_kernel(module.handle, &description, &module.kernel);
        if (result == ze::success) result = loader().kernel_properties(module.kernel, &properties);
        module.arguments = properties.arguments;
        *function = &module;
        return translated(result);
    };
    table.launch = launch;
}

class LevelZeroDriver final : public gpu_runtime::Driver {
public:
    LevelZeroDriver();

    /// Each device has its own, which `add_details` gives.
    [[nodiscard]] std::string version() const override { return {}; }
    [[nodiscard]] std::string text_of(Result result) const override;
    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override;
    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override;
    [[nodiscard]] gpu_runtime::Entrance open(int device) const override;
    void add_details(HardwareDevice& device) const override;
    [[nodiscard]] Telemetry telemetry(const HardwareDevice& device) const override;

private:
    mutable std::map<std::uint32_t, Sysman> watched_;
};

LevelZeroDriver::LevelZeroDriver() {
    std::ignore = loader();
    kernel_name = codegen::gpu::opencl_kernel_name;
    for (const auto add : {add_devices, add_memory, add_streams, add_events, add_kernels}) add(*this);
}

std::string LevelZeroDriver::text_of(Result result) const {
    if (result == gpu_runtime::out_of_memory) return "there is not enough memory, or not in one piece";
    if (result == gpu_runtime::context_lost) return "it hung, was reset or was removed";
    return level_zero::text_of(result);
}

gpu_runtime::DeviceFacts LevelZeroDriver::facts_of(int number) const {
    const PhysicalDevice& device = physical(number);
    const ze::DeviceProperties& properties = device.properties;
    const DeviceType other = properties.type == ze::npu ? DeviceType::npu : DeviceType::other;
    return {.architecture = fmt::format("{:#06x}{}", properties.id, device.has_fp64 ? with_fp64 : ""),
            .multiprocessors = static_cast<int>(properties.slices * properties.subslices_per_slice),
            .is_integrated = (properties.flags & ze::integrated) != 0,
            .borrows_streams = false,
            .type = properties.type == ze::gpu ? DeviceType::gpu : other,
            .problem = device.problem};
}

/// Only the driver knows which devices a name such as "dg2" stands for, and it tells when it loads the code.
bool LevelZeroDriver::runs_on(const std::string& compiled_for, const std::string& device) const {
    return device.ends_with(with_fp64) || !compiled_for.ends_with(with_fp64);
}

gpu_runtime::Entrance LevelZeroDriver::open(int device) const {
    return [context = std::make_shared<Context>(physical(device))]() -> std::function<void()> {
        return [before = std::exchange(current, context.get())] { current = before; };
    };
}

void LevelZeroDriver::add_details(HardwareDevice& device) const {
    const PhysicalDevice& found = physical(static_cast<int>(device.index));
    const Sysman sysman(found);
    if (found.properties.vendor == ze::intel) device.vendor = device.capability.vendor = "Intel";
    device.driver_version = found.driver_version;
    device.firmware_version = sysman.firmware_version();
    device.free_memory_bytes = sysman.memory().free_bytes;
}

Telemetry LevelZeroDriver::telemetry(const HardwareDevice& device) const {
    return watched_.try_emplace(device.index, physical(static_cast<int>(device.index))).first->second.read();
}

}  // namespace

std::unique_ptr<gpu_runtime::Driver> open_driver() {
    return std::make_unique<LevelZeroDriver>();
}

}  // namespace backplane::level_zero
