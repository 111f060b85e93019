#pragma once

#include <backplane/c_options.hpp>
#include <backplane/graph/flat_reader.hpp>
#include <backplane/plugin.h>
#include <backplane/record_fields.hpp>
#include <backplane/sdk/discovery.hpp>

// The C tables over the C++ interfaces. A handle is the address of the interface that it stands for.

namespace backplane::detail::exported {

template <typename Object>
Object* object_at(void* handle) {
    return static_cast<Object*>(handle);
}

// clang-format off
inline HardwareDiscovery* unwrap(bp_discovery* handle) { return object_at<HardwareDiscovery>(handle); }
inline CustomHardwareProvider* unwrap(bp_provider* handle) { return object_at<CustomHardwareProvider>(handle); }
inline CustomKernel* unwrap(bp_kernel* handle) { return object_at<CustomKernel>(handle); }
inline KernelState* unwrap(bp_kernel_state* handle) { return object_at<KernelState>(handle); }
inline Stream* unwrap(bp_stream* handle) { return object_at<Stream>(handle); }
inline Event* unwrap(bp_event* handle) { return object_at<Event>(handle); }
// clang-format on

/// Hands `object` to the host, which gives it back to `destroy`.
template <typename Handle, typename Object>
void give(Handle** handle, std::unique_ptr<Object> object) {
    static_assert(std::is_same_v<decltype(unwrap(*handle)), Object*>);
    *handle = static_cast<Handle*>(static_cast<void*>(object.release()));
}

template <typename Object>
std::unique_ptr<Object> required(std::unique_ptr<Object> object, const char* method) {
    if (!object) fail(ErrorCode::internal, "the plugin's ", method, " returned null");
    return object;
}

template <typename Handle>
void destroy(Handle* handle) {
    delete unwrap(handle);
}

/// Turns a capture-less lambda into a C entry that takes the lambda's arguments and an error sink.
template <typename Body, typename Method = decltype(&Body::operator())>
struct Entry;

template <typename Body, typename... Arguments>
struct Entry<Body, void (Body::*)(Arguments...) const> {
    static bp_code call(Arguments... arguments, const bp_sink* error) {
        return guarded(error, [&] { Body()(arguments...); });
    }
};

template <typename Body>
constexpr auto entry(Body /*body*/) {
    return &Entry<Body>::call;
}

inline Services services_from(const bp_services* lent) {
    const bp_services services = read_sized(lent);
    return {Executor(services.executor), Cancellation(services.cancellation),
            ProgressReporter(services.progress)};
}

inline HardwareProfiler& profiler_of(bp_provider* provider) {
    if (HardwareProfiler* profiler = unwrap(provider)->profiler()) return *profiler;
    fail(ErrorCode::unsupported, "this provider has no profiler");
}

constexpr bp_discovery_table discovery_table(decltype(bp_discovery_table::create) create) {
    return {
        .struct_size = sizeof(bp_discovery_table),
        .create = create,
        .destroy = destroy<bp_discovery>,
        .discover_devices = entry([](bp_discovery* self, const bp_record_writer* result) {
            write_field(*result, "devices", unwrap(self)->discover_devices());
        }),
        .create_provider = entry([](bp_discovery* self, std::uint32_t index, bp_provider** provider) {
            give(provider, required(unwrap(self)->create_provider(index), "create_provider"));
        }),
        .device_details = entry([](bp_discovery* self, std::uint32_t index, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->device_details(index));
        }),
        .is_available = entry([](bp_discovery* self, std::uint32_t index, std::int32_t* available) {
            *available = unwrap(self)->is_available(index) ? 1 : 0;
        }),
        .telemetry = entry([](bp_discovery* self, std::uint32_t index, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->telemetry(index));
        }),
        .diagnose = entry([](bp_discovery* self, const bp_record_writer* result) {
            write_field(*result, "lookups", unwrap(self)->diagnose());
        }),
    };
}

inline void answer_each(bp_provider* self, const bp_flat_graph* graph, const bp_compilation_options* options,
                        const bp_answers* answers) {
    static_assert(static_cast<int>(Support::Kind::native) == BP_SUPPORT_NATIVE &&
                  static_cast<int>(Support::Kind::decompose) == BP_SUPPORT_DECOMPOSE &&
                  static_cast<int>(Support::Kind::no) == BP_SUPPORT_NO);
    std::uint32_t node = 0;
    for (const Support& support : unwrap(self)->supports_each(read_flat_graph(*graph), from_c(options))) {
        answers->answer(answers->context, node++, static_cast<bp_support>(support.kind),
                        support.reason.c_str());
    }
}

constexpr bp_provider_table provider_table() {
    return {
        .struct_size = sizeof(bp_provider_table),
        .destroy = destroy<bp_provider>,
        .supports =
            entry([](bp_provider* self, const bp_flat_graph* graph, const bp_compilation_options* options,
                     const bp_answers* answers) { answer_each(self, graph, options, answers); }),
        .compile =
            entry([](bp_provider* self, const bp_flat_graph* subgraph, const bp_compilation_options* options,
                     const bp_services* services, bp_kernel** kernel) {
                auto compiled = unwrap(self)->compile(read_flat_graph(*subgraph), from_c(options),
                                                      services_from(services));
                give(kernel, required(std::move(compiled), "compile"));
            }),
        .initialize = entry([](bp_provider* self) { unwrap(self)->initialize(); }),
        .shutdown = [](bp_provider* self) { unwrap(self)->shutdown(); },
        .name = entry([](bp_provider* self, const bp_sink* name) { write_to(name, unwrap(self)->name()); }),
        .capability = entry([](bp_provider* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->capability());
        }),
        .is_available = entry([](bp_provider* self, std::int32_t* available) {
            *available = unwrap(self)->is_available() ? 1 : 0;
        }),
        .supports_group =
            entry([](bp_provider* self, const bp_flat_graph* subgraph, const bp_compilation_options* options,
                     std::size_t* most_nodes, const bp_sink* reason) {
                const GroupSupport support =
                    unwrap(self)->supports_group(read_flat_graph(*subgraph), from_c(options));
                *most_nodes = support.most_nodes;
                write_to(reason, support.reason);
            }),
        .statistics = entry([](bp_provider* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->statistics());
        }),
        .settings = entry([](bp_provider* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->settings());
        }),
        .set_setting = entry([](bp_provider* self, const char* key, const char* value) {
            unwrap(self)->set_setting(key, value);
        }),
        .open_symbols = entry([](bp_provider* self, const bp_flat_graph* subgraph,
                                 const bp_compilation_options* options, const bp_record_writer* result) {
            write_field(*result, "symbols",
                        unwrap(self)->open_symbols(read_flat_graph(*subgraph), from_c(options)));
        }),
        .reset_statistics = entry([](bp_provider* self) { unwrap(self)->reset_statistics(); }),
    };
}

constexpr bp_memory_table memory_table() {
    return {
        .struct_size = sizeof(bp_memory_table),
        .allocate =
            entry([](bp_provider* self, std::uint64_t size, std::uint64_t alignment, bp_buffer* buffer) {
                *buffer = unwrap(self)->memory().allocate(size, alignment);
            }),
        .free = [](bp_provider* self,
                   const bp_buffer* buffer) noexcept { unwrap(self)->memory().free(*buffer); },
        .copy_to_device = entry([](bp_provider* self, const void* from, std::size_t size, const bp_buffer* to,
                                   bp_stream* stream) {
            unwrap(self)->memory().copy_to_device({static_cast<const std::byte*>(from), size}, *to,
                                                  unwrap(stream));
        }),
        .copy_from_device = entry(
            [](bp_provider* self, const bp_buffer* from, void* to, std::size_t size, bp_stream* stream) {
                unwrap(self)->memory().copy_from_device(*from, {static_cast<std::byte*>(to), size},
                                                        unwrap(stream));
            }),
        .space =
            entry([](bp_provider* self, bp_memory_space* space) { *space = unwrap(self)->memory().space(); }),
        .copy_between =
            entry([](bp_provider* self, const bp_buffer* from, const bp_buffer* to, bp_stream* stream) {
                unwrap(self)->memory().copy_between(*from, *to, unwrap(stream));
            }),
        .are_compatible = entry(
            [](bp_provider* self, const bp_buffer* first, const bp_buffer* second, std::int32_t* compatible) {
                *compatible = unwrap(self)->memory().are_compatible(*first, *second) ? 1 : 0;
            }),
        .synchronize = entry([](bp_provider* self) { unwrap(self)->memory().synchronize(); }),
        .info = entry([](bp_provider* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->memory().info());
        }),
        .import_host_memory = entry([](bp_provider* self, void* memory, std::size_t size, bp_buffer* buffer) {
            *buffer = unwrap(self)->memory().import_host_memory({static_cast<std::byte*>(memory), size});
        }),
    };
}

constexpr bp_kernel_table kernel_table() {
    return {
        .struct_size = sizeof(bp_kernel_table),
        .destroy = destroy<bp_kernel>,
        .execute = entry([](bp_kernel* self, const bp_execution* lent) {
            const bp_execution execution = read_sized(lent);
            unwrap(self)->execute({.symbols = {execution.symbols, execution.symbol_count},
                                   .inputs = {execution.inputs, execution.input_count},
                                   .outputs = {execution.outputs, execution.output_count},
                                   .scratch = execution.scratch,
                                   .state = unwrap(execution.state),
                                   .stream = unwrap(execution.stream),
                                   .services = services_from(execution.services),
                                   .expiring = {execution.expiring,
                                                execution.expiring != nullptr ? execution.input_count : 0}});
        }),
        .prepare =
            entry([](bp_kernel* self, const std::int64_t* symbols, std::size_t count,
                     const bp_services* services, bp_kernel_state** state, std::uint64_t* scratch_bytes) {
                auto prepared = unwrap(self)->prepare({symbols, count}, services_from(services));
                *scratch_bytes = prepared ? prepared->scratch_bytes : 0;
                give(state, std::move(prepared));
            }),
        .destroy_state = destroy<bp_kernel_state>,
        .warm_up = entry(
            [](bp_kernel* self, const std::int64_t* symbols, std::size_t count, const bp_services* services) {
                unwrap(self)->warm_up({symbols, count}, services_from(services));
            }),
        .memory_use = entry([](bp_kernel* self, const bp_record_writer* result) {
            write_field(*result, "bytes", unwrap(self)->memory_use());
        }),
        .info = entry([](bp_kernel* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->info());
        }),
        .statistics = entry([](bp_kernel* self, const bp_record_writer* result) {
            if (const auto statistics = unwrap(self)->statistics()) write_record(*result, *statistics);
        }),
    };
}

constexpr bp_streams_table streams_table() {
    return {
        .struct_size = sizeof(bp_streams_table),
        .create =
            entry([](bp_provider* self, bp_stream** stream) { give(stream, unwrap(self)->create_stream()); }),
        .destroy = destroy<bp_stream>,
        .record = entry([](bp_stream* self, bp_event** event) {
            give(event, required(unwrap(self)->record(), "record"));
        }),
        .destroy_event = destroy<bp_event>,
        .is_done = entry([](bp_event* self, std::int32_t* done) { *done = unwrap(self)->is_done() ? 1 : 0; }),
        .wait = entry([](bp_event* self) { unwrap(self)->wait(); }),
        .wait_for = entry([](bp_stream* self, bp_event* event) { unwrap(self)->wait_for(*unwrap(event)); }),
        .synchronize = entry([](bp_stream* self) { unwrap(self)->synchronize(); }),
        .borrow = entry([](bp_provider* self, void* native, bp_stream** stream) {
            give(stream, required(unwrap(self)->borrow_stream(native), "borrow_stream"));
        }),
    };
}

constexpr bp_targets_table targets_table() {
    return {
        .struct_size = sizeof(bp_targets_table),
        .create_compiler = entry([](bp_discovery* self, const char* architecture, bp_provider** provider) {
            give(provider, required(unwrap(self)->create_compiler(architecture), "create_compiler"));
        }),
        .export_files = entry([](bp_kernel* self, const bp_record_writer* result) {
            write_record(*result, unwrap(self)->export_files());
        }),
    };
}

constexpr bp_profiling_table profiling_table() {
    return {
        .struct_size = sizeof(bp_profiling_table),
        .start = entry([](bp_provider* self, const char* session) { profiler_of(self).start(session); }),
        .stop = entry([](bp_provider* self, const char* session) { profiler_of(self).stop(session); }),
        .summary = entry([](bp_provider* self, const char* session, const bp_record_writer* result) {
            write_record(*result, profiler_of(self).summary(session));
        }),
        .reset = entry([](bp_provider* self) { profiler_of(self).reset(); }),
        .has_profiler = entry(
            [](bp_provider* self, std::int32_t* has) { *has = unwrap(self)->profiler() != nullptr ? 1 : 0; }),
        .timeline = entry([](bp_provider* self, const char* session, const bp_record_writer* result) {
            write_record(*result, profiler_of(self).timeline(session));
        }),
        .forget = entry([](bp_provider* self, const char* session) { profiler_of(self).forget(session); }),
    };
}

constexpr bp_serialization_table serialization_table() {
    return {
        .struct_size = sizeof(bp_serialization_table),
        .serialize = entry([](bp_kernel* self, const bp_sink* sink) {
            const std::vector<std::byte> bytes = unwrap(self)->serialize();
            if (!bytes.empty()) sink->write(sink->context, bytes.data(), bytes.size());
        }),
        .deserialize =
            entry([](bp_provider* self, const void* bytes, std::size_t size, const bp_flat_graph* subgraph,
                     const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel) {
                auto restored = unwrap(self)->deserialize({static_cast<const std::byte*>(bytes), size},
                                                          read_flat_graph(*subgraph), from_c(options),
                                                          services_from(services));
                give(kernel, required(std::move(restored), "deserialize"));
            }),
    };
}

}  // namespace backplane::detail::exported
