/* The plugin ABI: all that passes between the host and a plugin. C++ plugins use <backplane/sdk.hpp>.
 *
 * Rules for every entry, unless it says otherwise:
 * - Arguments are lent for the call. Strings are UTF-8 and end with a zero.
 * - A failing entry returns a code other than BP_OK, writes a message to `error` and creates nothing.
 *   It never throws, aborts or prints.
 * - An entry marked "optional" may be null; its comment gives what the host then assumes.
 * - Structs that begin with `struct_size` only grow at the end. Read no field beyond a peer's size.
 * - The plugin defines what its handles point to, and any but a stream's may be null. The host
 *   destroys each once, before the object that it came from, while no other thread uses it.
 * - Records have the keys of <backplane/record_fields.hpp>. */
#ifndef BACKPLANE_PLUGIN_H
#define BACKPLANE_PLUGIN_H

#include <backplane/c/graph_format.h>
#include <backplane/c/operators.h>
#include <backplane/c/options.h>
#include <backplane/c/progress.h>
#include <backplane/c/record.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when old tables would be misread; appending a field does not change it. */
#define BP_PLUGIN_ABI_VERSION UINT32_C(1)

typedef struct bp_discovery bp_discovery;
typedef struct bp_provider bp_provider;
typedef struct bp_kernel bp_kernel;
typedef struct bp_kernel_state bp_kernel_state;
typedef struct bp_stream bp_stream;
typedef struct bp_event bp_event;

/* Any thread may call its entries, none of which is null. */
typedef struct bp_host {
    size_t struct_size;
    uint32_t oldest_abi_version;
    uint32_t newest_abi_version;
    void* context;
    /* Whether a message of this level would be kept. */
    int32_t (*is_logging)(void* context, bp_log_level level);
    void (*log)(void* context, bp_log_level level, const char* message, size_t size);
    /* A size-prefixed table that lasts as long as this one; null if the host has none of that version. */
    const void* (*find_extension)(void* context, const char* name, uint32_t version);
} bp_host;

/* Lent for one call, not for the work that it queues. */
typedef struct bp_services {
    size_t struct_size;
    const bp_executor* executor;         /* If null, use the calling thread. */
    const bp_cancellation* cancellation; /* If null, the work is never cancelled. */
    const bp_progress* progress;         /* If null, nobody watches. */
} bp_services;

/* Finds and opens devices. One thread at a time uses a discovery; a process may hold several. */
typedef struct bp_discovery_table {
    size_t struct_size;
    /* Optional: the handle is null. `host` stays valid until `destroy` has returned. */
    bp_code (*create)(const bp_host* host, bp_discovery** discovery, const bp_sink* error);
    /* Optional. */
    void (*destroy)(bp_discovery* discovery);
    /* Writes the list "devices" of HardwareDevice records, with distinct "index" fields. With no driver
       or no device, fails with BP_UNAVAILABLE and says what to do about it. */
    bp_code (*discover_devices)(bp_discovery* discovery, const bp_record_writer* result,
                                const bp_sink* error);
    bp_code (*create_provider)(bp_discovery* discovery, uint32_t index, bp_provider** provider,
                               const bp_sink* error);
    /* Optional: found among all devices. Writes a HardwareDevice. */
    bp_code (*device_details)(bp_discovery* discovery, uint32_t index, const bp_record_writer* result,
                              const bp_sink* error);
    /* Optional: the device's status says. */
    bp_code (*is_available)(bp_discovery* discovery, uint32_t index, int32_t* available,
                            const bp_sink* error);
    /* Optional: it has no sensors. Writes a Telemetry, without opening the device. The host calls it many
       times a second, also while the device works. */
    bp_code (*telemetry)(bp_discovery* discovery, uint32_t index, const bp_record_writer* result,
                         const bp_sink* error);
    /* Optional: none. Looks for all that the plugin needs, and writes the list "lookups" of Lookup records.
     */
    bp_code (*diagnose)(bp_discovery* discovery, const bp_record_writer* result, const bp_sink* error);
} bp_discovery_table;

typedef int32_t bp_support;
enum { BP_SUPPORT_NATIVE = 0, BP_SUPPORT_DECOMPOSE = 1, BP_SUPPORT_NO = 2 };

/* Takes answers about the nodes of a graph's first region, from one thread at a time. */
typedef struct bp_answers {
    size_t struct_size;
    void* context;
    /* `reason` says why the node is not taken whole, and may be null. */
    void (*answer)(void* context, uint32_t node, bp_support support, const char* reason);
} bp_answers;

/* One opened device. The host calls `initialize` first and, if that succeeded, `shutdown` last, after
 * kernels, streams and buffers are gone. In between, any thread may call any entry, also at once. */
typedef struct bp_provider_table {
    size_t struct_size;
    /* Optional. */
    void (*destroy)(bp_provider* provider);
    /* A node without an answer is declined. Constants need none: they come with their readers. */
    bp_code (*supports)(bp_provider* provider, const bp_flat_graph* graph,
                        const bp_compilation_options* options, const bp_answers* answers,
                        const bp_sink* error);
    /* The subgraph's outputs are distinct, and computed by nodes other than constants. */
    bp_code (*compile)(bp_provider* provider, const bp_flat_graph* subgraph,
                       const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel,
                       const bp_sink* error);
    /* Optional. */
    bp_code (*initialize)(bp_provider* provider, const bp_sink* error);
    /* Optional. */
    void (*shutdown)(bp_provider* provider);
    /* Optional: the plugin's name. */
    bp_code (*name)(bp_provider* provider, const bp_sink* name, const bp_sink* error);
    /* Optional: the device's, as it was discovered. Writes a HardwareCapability. */
    bp_code (*capability)(bp_provider* provider, const bp_record_writer* result, const bp_sink* error);
    /* Optional: it is. */
    bp_code (*is_available)(bp_provider* provider, int32_t* available, const bp_sink* error);
    /* Optional: any group. `most_nodes` starts at SIZE_MAX. 0 refuses the group; less than its size
       makes the host split it and ask again. */
    bp_code (*supports_group)(bp_provider* provider, const bp_flat_graph* subgraph,
                              const bp_compilation_options* options, size_t* most_nodes,
                              const bp_sink* reason, const bp_sink* error);
    /* Optional: no figures. Writes a ProviderStats. */
    bp_code (*statistics)(bp_provider* provider, const bp_record_writer* result, const bp_sink* error);
    /* Optional: none. Writes a text field for each setting. */
    bp_code (*settings)(bp_provider* provider, const bp_record_writer* result, const bp_sink* error);
    /* Optional: every key is refused. */
    bp_code (*set_setting)(bp_provider* provider, const char* key, const char* value, const bp_sink* error);
    /* Optional: none. Under "static_shapes_only", writes the list "symbols": those of the subgraph that the
       host should leave as they are, since one kernel serves all their values. */
    bp_code (*open_symbols)(bp_provider* provider, const bp_flat_graph* subgraph,
                            const bp_compilation_options* options, const bp_record_writer* result,
                            const bp_sink* error);
    /* Optional: BP_UNSUPPORTED if `statistics` counts operations. Starts its counts and times afresh. */
    bp_code (*reset_statistics)(bp_provider* provider, const bp_sink* error);
} bp_provider_table;

/* A provider's memory. Any thread may call any entry, also at once. A copy moves all of `from`. With
 * a stream it is queued, and both sides stay valid until it ends; without one it is complete on return. */
typedef struct bp_memory_table {
    size_t struct_size;
    /* `alignment` is a power of two; `size` may be 0. The host passes ranges of the buffer to kernels,
       at multiples of 256 bytes, and gives it back to `free` as it was. */
    bp_code (*allocate)(bp_provider* provider, uint64_t size, uint64_t alignment, bp_buffer* buffer,
                        const bp_sink* error);
    void (*free)(bp_provider* provider, const bp_buffer* buffer);
    bp_code (*copy_to_device)(bp_provider* provider, const void* from, size_t size, const bp_buffer* to,
                              bp_stream* stream, const bp_sink* error);
    bp_code (*copy_from_device)(bp_provider* provider, const bp_buffer* from, void* to, size_t size,
                                bp_stream* stream, const bp_sink* error);
    /* Optional: BP_MEMORY_DEVICE. A device in BP_MEMORY_HOST is also handed the caller's own memory,
       aligned only to its elements. */
    bp_code (*space)(bp_provider* provider, bp_memory_space* space, const bp_sink* error);
    /* Optional: goes through the host. */
    bp_code (*copy_between)(bp_provider* provider, const bp_buffer* from, const bp_buffer* to,
                            bp_stream* stream, const bp_sink* error);
    /* Optional: those of one device are. Whether `copy_between` takes these buffers, which may be of two of
       the plugin's devices. The host asks once for each two, and has the receiving one copy. */
    bp_code (*are_compatible)(bp_provider* provider, const bp_buffer* first, const bp_buffer* second,
                              int32_t* compatible, const bp_sink* error);
    /* Optional. Waits for all of the device's queued work. */
    bp_code (*synchronize)(bp_provider* provider, const bp_sink* error);
    /* Optional: no figures. Writes a MemoryInfo. */
    bp_code (*info)(bp_provider* provider, const bp_record_writer* result, const bp_sink* error);
    /* Optional: BP_UNSUPPORTED. Gives the caller's own memory as a buffer in BP_MEMORY_SHARED, without a
       copy. The memory stays the caller's, and valid until the buffer is given to `free`. */
    bp_code (*import_host_memory)(bp_provider* provider, void* memory, size_t size, bp_buffer* buffer,
                                  const bp_sink* error);
} bp_memory_table;

/* Tensors are dense and row-major. Buffers and state stay valid until queued work ends; arrays do not. */
typedef struct bp_execution {
    size_t struct_size;
    const int64_t* symbols; /* In the order of the subgraph's section of symbols. */
    size_t symbol_count;
    const bp_buffer* inputs;
    size_t input_count;
    /* They overlap neither inputs nor each other. If the capability says "allocates_outputs", only
       their sizes are set: the kernel fills them in, and the host frees them if it succeeds. */
    bp_buffer* outputs;
    size_t output_count;
    bp_buffer scratch;      /* As much as `prepare` asked for. Its contents do not last. */
    bp_kernel_state* state; /* From `prepare`, for the same symbols and number of threads. */
    bp_stream* stream;      /* If set, the work may be queued on it; if not, it ends in the call. */
    const bp_services* services;
    /* Null, or by input: non-zero if nobody reads it afterwards, so that the kernel may use up its memory. */
    const uint8_t* expiring;
} bp_execution;

/* A compiled subgraph. Any thread may call any entry, also at once; a state serves one execution at a time.
 */
typedef struct bp_kernel_table {
    size_t struct_size;
    /* Optional. */
    void (*destroy)(bp_kernel* kernel);
    bp_code (*execute)(bp_kernel* kernel, const bp_execution* execution, const bp_sink* error);
    /* Optional: no state and no scratch. Called when a caller's shapes change, never in a steady state. */
    bp_code (*prepare)(bp_kernel* kernel, const int64_t* symbols, size_t symbol_count,
                       const bp_services* services, bp_kernel_state** state, uint64_t* scratch_bytes,
                       const bp_sink* error);
    /* Optional. Not called for a null state. */
    void (*destroy_state)(bp_kernel_state* state);
    /* Optional. Does now whatever compiling or loading these shapes would otherwise need in a run. */
    bp_code (*warm_up)(bp_kernel* kernel, const int64_t* symbols, size_t symbol_count,
                       const bp_services* services, const bp_sink* error);
    /* Optional: not known. Writes "bytes", the device memory that the kernel itself holds. */
    bp_code (*memory_use)(bp_kernel* kernel, const bp_record_writer* result, const bp_sink* error);
    /* Optional: what the host knows. Writes a KernelInfo. */
    bp_code (*info)(bp_kernel* kernel, const bp_record_writer* result, const bp_sink* error);
    /* Optional: the host's clock. Writes a KernelStats from the device's clock, or nothing. */
    bp_code (*statistics)(bp_kernel* kernel, const bp_record_writer* result, const bp_sink* error);
} bp_kernel_table;

/* It and all that it points to last as long as the library, which is never unloaded. */
typedef struct bp_plugin {
    size_t struct_size;
    uint32_t abi_version; /* The one that was agreed. */
    const char* name;     /* As in the manifest. */
    const char* version;
    const bp_discovery_table* discovery;
    const bp_provider_table* provider;
    const bp_kernel_table* kernel;
    const bp_memory_table* memory; /* Optional: the devices compute in the host's memory. */
    /* Optional: none. A size-prefixed table; null if the plugin has none of that version. Any thread. */
    const void* (*find_extension)(const char* name, uint32_t version);
} bp_plugin;

/* The one function that a plugin exports. It picks the highest version that both sides know and gives
 * the tables of that version, or fails with BP_INCOMPATIBLE_VERSION. Any thread may call it, repeatedly.
 * It must not start a driver or keep `host`. Its signature is the same in every version. */
__attribute__((visibility("default"))) bp_code backplane_plugin_negotiate(const bp_host* host,
                                                                          const bp_plugin** plugin,
                                                                          const bp_sink* error);

/* The highest version from `oldest` to `newest` that the host knows too; 0 if there is none. */
static inline uint32_t bp_common_abi_version(const bp_host* host, uint32_t oldest, uint32_t newest) {
    const uint32_t highest = newest < host->newest_abi_version ? newest : host->newest_abi_version;
    return highest >= oldest && highest >= host->oldest_abi_version ? highest : 0;
}

/* Ordered queues of copies and executions. One thread at a time uses a stream; any may use an event. */
#define BP_STREAMS_EXTENSION "backplane.streams"
#define BP_STREAMS_VERSION UINT32_C(1)

typedef struct bp_streams_table {
    size_t struct_size;
    /* Gives null if all of this provider's calls are synchronous. */
    bp_code (*create)(bp_provider* provider, bp_stream** stream, const bp_sink* error);
    void (*destroy)(bp_stream* stream);
    /* An event that is done when the work queued so far is. */
    bp_code (*record)(bp_stream* stream, bp_event** event, const bp_sink* error);
    void (*destroy_event)(bp_event* event);
    bp_code (*is_done)(bp_event* event, int32_t* done, const bp_sink* error);
    /* Blocks until the event is done, and returns the failure of the work before it. */
    bp_code (*wait)(bp_event* event, const bp_sink* error);
    /* Optional: the host waits. Orders later work after an event of the same provider. */
    bp_code (*wait_for)(bp_stream* stream, bp_event* event, const bp_sink* error);
    /* Optional: `record`, then `wait`. Empties the queue; returns the first failure since the last call. */
    bp_code (*synchronize)(bp_stream* stream, const bp_sink* error);
    /* Optional: BP_UNSUPPORTED. A stream whose work goes on `native`, which the caller has from the device's
       own driver and keeps valid until the result is destroyed. */
    bp_code (*borrow)(bp_provider* provider, void* native, bp_stream** stream, const bp_sink* error);
} bp_streams_table;

/* Measures a device's work in named sessions, which may overlap. Any thread may call any entry. */
#define BP_PROFILING_EXTENSION "backplane.profiling"
#define BP_PROFILING_VERSION UINT32_C(1)

typedef struct bp_profiling_table {
    size_t struct_size;
    /* Starting a stopped session resumes it. */
    bp_code (*start)(bp_provider* provider, const char* session, const bp_sink* error);
    bp_code (*stop)(bp_provider* provider, const char* session, const bp_sink* error);
    /* Writes a ProfileSummary. */
    bp_code (*summary)(bp_provider* provider, const char* session, const bp_record_writer* result,
                       const bp_sink* error);
    /* Stops and forgets every session. */
    bp_code (*reset)(bp_provider* provider, const bp_sink* error);
    /* Optional: each provider has. */
    bp_code (*has_profiler)(bp_provider* provider, int32_t* has, const bp_sink* error);
    /* Optional: no events. Writes a Timeline, which must not grow without bound. */
    bp_code (*timeline)(bp_provider* provider, const char* session, const bp_record_writer* result,
                        const bp_sink* error);
    /* Optional: it stays until `reset`. Lets go of a stopped session. */
    bp_code (*forget)(bp_provider* provider, const char* session, const bp_sink* error);
} bp_profiling_table;

/* Saves and restores kernels. Any thread may call any entry; either may fail with BP_UNSUPPORTED. */
#define BP_SERIALIZATION_EXTENSION "backplane.serialization"
#define BP_SERIALIZATION_VERSION UINT32_C(1)

typedef struct bp_serialization_table {
    size_t struct_size;
    bp_code (*serialize)(bp_kernel* kernel, const bp_sink* bytes, const bp_sink* error);
    /* `subgraph` and `options` are those of `compile`, so the bytes need not hold weights. */
    bp_code (*deserialize)(bp_provider* provider, const void* bytes, size_t size,
                           const bp_flat_graph* subgraph, const bp_compilation_options* options,
                           const bp_services* services, bp_kernel** kernel, const bp_sink* error);
} bp_serialization_table;

/* Compiles for hardware that this machine need not have. It counts as a use of the discovery. */
#define BP_TARGETS_EXTENSION "backplane.targets"
#define BP_TARGETS_VERSION UINT32_C(1)

typedef struct bp_targets_table {
    size_t struct_size;
    /* A provider with the capability, the answers and the memory space of a device of that architecture.
       Nothing is allocated on it, and its kernels are described and serialised but never run. The host does
       not look for devices first. May fail with BP_UNSUPPORTED. */
    bp_code (*create_compiler)(bp_discovery* discovery, const char* architecture, bp_provider** provider,
                               const bp_sink* error);
    /* Optional: unsupported. Writes the ExportedFiles of such a provider's kernel. The host calls it only if
       the manifest says "exports". The kernel's graph is then a whole model, whose inputs and outputs have
       the user's names, and whose requirements nobody else checks. The architecture may be "", for the most
       portable one. */
    bp_code (*export_files)(bp_kernel* kernel, const bp_record_writer* result, const bp_sink* error);
} bp_targets_table;

/* Fields of version 1 never move: each struct's last one is pinned here, in 64-bit words. */
#if UINTPTR_MAX == UINT64_MAX
#define BP_PIN_FIELD(type, field, word) \
    static_assert(offsetof(type, field) == 8U * (size_t)(word), #type " changed")
BP_PIN_FIELD(bp_executor, parallel_for, 3);
BP_PIN_FIELD(bp_cancellation, is_requested, 2);
BP_PIN_FIELD(bp_sink, write, 2);
BP_PIN_FIELD(bp_record_writer, close, 7);
BP_PIN_FIELD(bp_compilation_options, provider_option_count, 10);
BP_PIN_FIELD(bp_flat_graph, weight_count, 4);
BP_PIN_FIELD(bp_host, find_extension, 5);
BP_PIN_FIELD(bp_progress, report, 2);
BP_PIN_FIELD(bp_services, progress, 3);
BP_PIN_FIELD(bp_discovery_table, diagnose, 8);
BP_PIN_FIELD(bp_answers, answer, 2);
BP_PIN_FIELD(bp_provider_table, reset_statistics, 14);
BP_PIN_FIELD(bp_memory_table, info, 9);
BP_PIN_FIELD(bp_memory_table, import_host_memory, 10);
BP_PIN_FIELD(bp_execution, expiring, 15);
BP_PIN_FIELD(bp_kernel_table, statistics, 8);
BP_PIN_FIELD(bp_plugin, find_extension, 8);
BP_PIN_FIELD(bp_streams_table, borrow, 9);
BP_PIN_FIELD(bp_profiling_table, forget, 7);
BP_PIN_FIELD(bp_serialization_table, deserialize, 2);
BP_PIN_FIELD(bp_targets_table, export_files, 2);
BP_PIN_FIELD(bp_graph_sink, take, 2);
BP_PIN_FIELD(bp_operators_table, define, 2);
#undef BP_PIN_FIELD
static_assert(sizeof(bp_buffer) == 40 && sizeof(bp_weight) == 48,
              "these are passed in arrays and cannot grow");
#endif

#ifdef __cplusplus
}
#endif

#endif
