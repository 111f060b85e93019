// Stands in for libcuda or, with AS_HIP, for the HIP runtime. STAND_IN_GPU has words that make it fail or
// differ.

#include <array>
#include <cstring>
#include <fstream>
#include <utility>

#include <dlfcn.h>

#include "host_code.hpp"
#include "machine.hpp"

using namespace stand_in;

namespace {

using Graph = std::vector<Work>;
using SharedEvent = std::shared_ptr<Event>;

#ifdef AS_HIP
constexpr int pools_attribute = 88;
const std::map<int, int> attributes{{16, 0}, {63, 1}};
#else
constexpr int pools_attribute = 115;
const std::map<int, int> attributes{{16, 1}, {18, 0}, {75, 9}, {76, 0}};
#endif

/// By the host's address.
std::map<void*, Address> pinned;

template <typename T>
Result give(T* out, T value) {
    *out = value;
    return success;
}

template <typename T>
Result make(Handle* out, T object) {
    return machine().enter([&] { return give<Handle>(out, new T(std::move(object))); });
}

template <typename T>
Result destroy(Handle object) {
    delete static_cast<T*>(object);
    return success;
}

Result give_text(char* out, int size, const std::string& text) {
    std::snprintf(out, static_cast<Size>(size), "%s", text.c_str());
    return success;
}

int current_device() {
    return Machine::current().back();
}

/// Pageable memory would make a copy wait, so only pinned memory is taken.
Result enqueue_copy(Address to, Address from, Size size, Handle stream, int device = current_device(),
                    int peer = current_device()) {
    return Machine::enqueue(stream, [=] {
        void* target = machine().translate(to, size, device);
        const void* source = machine().translate(from, size, peer);
        if (target == nullptr || source == nullptr) return illegal_address;
        std::memcpy(target, source, size);
        return success;
    });
}

Address pinned_address(const void* host) {
    const auto found = pinned.find(const_cast<void*>(host));
    return found != pinned.end() ? found->second : 0;
}

Event& event_of(Handle event) {
    return **static_cast<SharedEvent*>(event);
}

const char* text_of(Result result) {
    return result == out_of_memory ? "out of memory" : "the stand-in reports a failure";
}

}  // namespace

extern "C" {

Result own_initialize(unsigned /*flags*/) {
    return is("no_device") ? no_device : success;
}
Result own_driver_version(int* version) {
    return give(version, 0);
}
Result own_count_devices(int* count) {
    return give(count, device_count);
}
Result own_get_device(int* device, int index) {
    return index < device_count ? give(device, index) : invalid_value;
}
Result own_device_name(char* out, int size, int /*device*/) {
    return give_text(out, size,
                     is("mig") ? "GPU stand-in on the host MIG 1g.8gb" : "GPU stand-in on the host");
}
Result own_total_memory(Size* bytes, int /*device*/) {
    return give(bytes, memory_bytes);
}
Result own_pci_address(char* out, int size, int device) {
    return give_text(out, size, std::string(PCI_BUS ":00.") + std::to_string(is("mig") ? 0 : device));
}

Result own_device_uuid(void* bytes, int device) {
    std::memset(bytes, pools_attribute + device, 16);
    return success;
}

Result own_attribute(int* value, int which, int /*device*/) {
    if (which == pools_attribute) return give(value, is("no_pools") ? 0 : 1);
    return attributes.contains(which) ? give(value, attributes.at(which)) : invalid_value;
}

Result own_memory_info(Size* free, Size* total) {
    *total = memory_bytes;
    return machine().enter([&] { return give(free, memory_bytes - machine().used_bytes()); });
}

Result own_allocate(Address* address, Size size) {
    return machine().enter([&] { return machine().allocate(address, size, current_device()); });
}
Result own_free(Address address) {
    return machine().enter([&] { return machine().release(address); });
}
Result own_create_pool(Handle* pool, const void* /*properties*/) {
    return is("no_pools") ? invalid_value : make(pool, 0);
}
Result own_destroy_pool(Handle pool) {
    return destroy<int>(pool);
}
Result own_set_pool_attribute(Handle /*pool*/, int which, void* /*value*/) {
    return which == pool_release_threshold ? success : invalid_value;
}
Result own_allocate_from_pool(Address* address, Size size, Handle /*pool*/, Handle /*stream*/) {
    return own_allocate(address, size);
}
/// At once, which is the earliest that a stream could do it.
Result own_free_to_pool(Address address, Handle /*stream*/) {
    return own_free(address);
}

Result own_allocate_pinned(void** host, Size size, unsigned /*flags*/) {
    return machine().enter([&] {
        Address address = 0;
        if (const Result result = machine().allocate(&address, size, host_owner); result != success)
            return result;
        *host = machine().translate(address, size, host_owner);
        pinned[*host] = address;
        return success;
    });
}

Result own_free_pinned(void* host) {
    return machine().enter([&] {
        const Address address = pinned_address(host);
        pinned.erase(host);
        return machine().release(address);
    });
}

Result own_address_of_pinned(Address* address, void* host, unsigned /*flags*/) {
    return machine().enter([&] { return give(address, pinned_address(host)); });
}
Result own_upload(Address to, const void* from, Size size, Handle stream) {
    return machine().enter([&] { return enqueue_copy(to, pinned_address(from), size, stream); });
}
Result own_download(void* to, Address from, Size size, Handle stream) {
    return machine().enter([&] { return enqueue_copy(pinned_address(to), from, size, stream); });
}
Result own_copy(Address to, Address from, Size size, Handle stream) {
    return machine().enter([&] { return enqueue_copy(to, from, size, stream); });
}

Result own_reaches_peer(int* reaches, int device, int peer) {
    return give(reaches, device != peer && !is("no_peers") && !is("mig") ? 1 : 0);
}

Result own_create_stream(Handle* stream, unsigned /*flags*/) {
    return make(stream, Stream{});
}
Result own_wait_for_stream(Handle stream) {
    return machine().enter([&] { return machine().advance(Machine::stream_of(stream)); });
}

Result own_destroy_stream(Handle stream) {
    own_wait_for_stream(stream);
    return destroy<Stream>(stream);
}

Result own_create_event(Handle* event, unsigned flags) {
    return make(event, std::make_shared<Event>(Event{.is_timed = (flags & untimed_event) == 0}));
}
Result own_destroy_event(Handle event) {
    return destroy<SharedEvent>(event);
}

Result own_record_event(Handle event, Handle stream) {
    return machine().enter([&] {
        SharedEvent& recorded = *static_cast<SharedEvent*>(event);
        recorded = std::make_shared<Event>(&Machine::stream_of(stream), std::nullopt, recorded->is_timed);
        return Machine::enqueue(stream, [recorded] {
            recorded->stream = nullptr;
            recorded->time = std::chrono::steady_clock::now();
            return success;
        });
    });
}

/// Asking lets the device take one step.
Result own_query_event(Handle event) {
    return machine().enter([&] {
        Stream* stream = event_of(event).stream;
        if (stream == nullptr) return success;
        machine().advance(*stream, [steps = 0]() mutable { return steps++ == 0; });
        return not_ready;
    });
}

Result own_wait_for_event(Handle event) {
    return machine().enter([&] {
        const Event& awaited = event_of(event);
        return awaited.stream == nullptr
                   ? success
                   : machine().advance(*awaited.stream, [&] { return awaited.stream != nullptr; });
    });
}

Result own_time_between(float* ms, Handle start, Handle end) {
    return machine().enter([&] {
        const Event& first = event_of(start);
        const Event& last = event_of(end);
        if (!first.is_timed || !last.is_timed) return invalid_value;
        return first.time && last.time
                   ? give(ms, std::chrono::duration<float, std::milli>(*last.time - *first.time).count())
                   : not_ready;
    });
}

Result own_load_module(Handle* module, const void* image) {
    CodeSize size = 0;
    std::memcpy(&size, image, sizeof size);
    const TemporaryFolder folder;
    std::ofstream(folder.path / "step.so", std::ios::binary)
        .write(static_cast<const char*>(image) + sizeof size, static_cast<std::streamsize>(size));
    void* library = dlopen((folder.path / "step.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) return invalid_value;
    std::vector<unsigned> sizes(4096);
    reinterpret_cast<void (*)(unsigned*)>(dlsym(library, "stand_in_sizes"))(sizes.data());
    std::erase(sizes, 0);
    const auto* shared = static_cast<char* const*>(dlsym(library, "stand_in_shared_bounds"));
    return make(module, Module{library,
                               reinterpret_cast<Entry>(dlsym(library, "stand_in_entry")),
                               *static_cast<const unsigned*>(dlsym(library, "stand_in_threads")),
                               sizes,
                               {shared[0], shared[1]}});
}

Result own_unload_module(Handle module) {
    dlclose(static_cast<Module*>(module)->library);
    return destroy<Module>(module);
}

Result own_find_function(Handle* function, Handle module, const char* name) {
    return dlsym(static_cast<Module*>(module)->library, name) != nullptr ? give(function, module)
                                                                         : invalid_value;
}

Result own_launch(Handle function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned threads_y,
                  unsigned threads_z, unsigned shared_bytes, Handle stream, void** parameters, void** extra) {
    if (z != 1 || threads_y != 1 || threads_z != 1 || shared_bytes != 0 || extra != nullptr ||
        is("no_launches"))
        return invalid_value;
    return machine().enter([&] {
        return machine().launch(*static_cast<Module*>(function), {x, y}, threads, parameters, stream);
    });
}

Result own_begin_capture(Handle stream, int mode) {
    static_cast<Stream*>(stream)->captured.emplace();
    return mode == thread_local_capture ? success : invalid_value;
}

Result own_end_capture(Handle stream, Handle* graph) {
    Graph captured = std::exchange(static_cast<Stream*>(stream)->captured, std::nullopt).value();
    return is("no_graphs") ? capture_unsupported : make(graph, std::move(captured));
}
Result own_destroy_graph(Handle graph) {
    return destroy<Graph>(graph);
}
Result own_instantiate(Handle* executable, Handle graph, unsigned long long /*flags*/) {
    return make(executable, *static_cast<Graph*>(graph));
}
Result own_destroy_executable(Handle executable) {
    return destroy<Graph>(executable);
}

Result own_replay(Handle executable, Handle stream) {
    return machine().enter([&] {
        for (const Work& work : *static_cast<Graph*>(executable)) Machine::enqueue(stream, work);
        return success;
    });
}

#pragma GCC visibility push(default)
// NOLINTBEGIN(bugprone-macro-parentheses): these are a name and a parameter list.
#ifdef AS_HIP
#define EXPORT(name, cuda, hip, parameters) Result hip parameters __attribute__((alias("own_" #name)));
#else
#define EXPORT(name, cuda, hip, parameters) Result cuda parameters __attribute__((alias("own_" #name)));
#endif
// NOLINTEND(bugprone-macro-parentheses)
BACKPLANE_GPU_FUNCTIONS(EXPORT)

#ifdef AS_HIP
const char* hipGetErrorString(Result result) {
    return text_of(result);
}

Result hipGetDeviceProperties(char* properties, int /*device*/) {
    constexpr int architecture_offset = 396;
    machine().recover();
    machine().warp = is("wave32") ? 32 : 64;
    return give_text(properties + architecture_offset, 256,
                     is("wave32") ? "gfx1100" : "gfx90a:sramecc+:xnack-");
}

Result hipGetDevice(int* device) {
    return give(device, Machine::current().empty() ? 0 : Machine::current().back());
}

Result hipMemcpyPeerAsync(Address to, int device, Address from, int peer, Size size, Handle stream) {
    return machine().enter([&] { return enqueue_copy(to, from, size, stream, device, peer); });
}

Result hipSetDevice(int device) {
    Machine::current() = {device};
    return success;
}
#else
Result cuGetErrorString(Result result, const char** text) {
    return give(text, text_of(result));
}

Result cuDevicePrimaryCtxRetain(Handle* context, int device) {
    static std::array<int, device_count> contexts{0, 1};
    machine().recover();
    return give<Handle>(context, &contexts.at(static_cast<Size>(device)));
}

Result cuDevicePrimaryCtxRelease_v2(int /*device*/) {
    return success;
}

Result cuMemcpyPeerAsync(Address to, const int* context, Address from, const int* peer, Size size,
                         Handle stream) {
    return machine().enter([&] { return enqueue_copy(to, from, size, stream, *context, *peer); });
}

Result cuCtxPushCurrent_v2(Handle context) {
    Machine::current().push_back(*static_cast<int*>(context));
    return success;
}

Result cuCtxPopCurrent_v2(Handle* /*context*/) {
    Machine::current().pop_back();
    return success;
}
#endif
#pragma GCC visibility pop
}
