/* The embedding API: load a model, compile it for devices, run it.
 *
 * Errors. A function that can fail returns a `bp_code`, writes the message to `error`, which may be
 * null, and leaves its results unset. Any other null argument is an error unless it is allowed below.
 *
 * Ownership. The caller releases each handle that it receives, once, with the matching `_release`,
 * which accepts null. A handle keeps alive whatever it needs, so the order does not matter. Strings
 * (UTF-8), arrays, option structs and writers are only read during the call, unless said otherwise.
 *
 * Threads. Builders and contexts serve one thread at a time. Any thread may use any other handle,
 * also at the same time. Callbacks must not throw or jump out.
 *
 * Forks. Fork only while no other thread is in a call. The child can go on using what it inherits, except a
 * context that has run on its own thread, and a runtime that has started a device whose driver does not
 * survive: those are BP_UNAVAILABLE there. Releasing an inherited handle may leave its memory alone.
 *
 * Growth. Structs that begin with `struct_size` only grow at the end. Records are keyed fields, named
 * as in <backplane/records.hpp> and <backplane/api/reports.hpp>; ignore the keys you do not know. */
#ifndef BACKPLANE_BACKPLANE_H
#define BACKPLANE_BACKPLANE_H

#include <backplane/c/options.h>
#include <backplane/c/record.h>

#if defined(__GNUC__)
#define BP_API __attribute__((visibility("default")))
#else
#define BP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bp_runtime bp_runtime;
typedef struct bp_device bp_device;
typedef struct bp_tensor bp_tensor;
typedef struct bp_value bp_value;
typedef struct bp_builder bp_builder;
typedef struct bp_model bp_model;
typedef struct bp_compiled_model bp_compiled_model;
typedef struct bp_context bp_context;

/* Lends memory to the library. `release`, which may be null, is called once, from any thread, when
   the memory is no longer needed: also if the call that was to borrow it fails. */
typedef struct bp_loan {
    void* context;
    void (*release)(void* context);
} bp_loan;

/* The library's version, such as "1.2.3". */
BP_API const char* bp_version(void);

/* ---- Runtime: the plugins, the settings and the threads that models share ---- */

/* How much of a plugin's code runs in child processes, where a crash or a hang cannot harm the caller. */
typedef int32_t bp_isolation;
enum {
    BP_ISOLATION_NONE = 1,
    BP_ISOLATION_DISCOVERY = 2, /* Looking for devices. One that is then opened runs in this process. */
    BP_ISOLATION_FULL = 3       /* All of it. A crash or a hang is BP_DEVICE_LOST. */
};

/* The most that the runtime may hold on a device: its tensors, its working memory and what its kernels keep.
   NAME alone caps each device of that plugin. Hardware that several plugins reach has one cap for all. */
typedef struct bp_memory_cap {
    const char* device;
    uint64_t bytes;
} bp_memory_cap;

/* A field that is zero is taken from BACKPLANE_* variables, then the settings file, then defaults. */
typedef struct bp_runtime_options {
    size_t struct_size;
    bp_strings plugin_paths; /* Searched before the usual places. */
    bp_strings denied;       /* Plugins and devices to leave alone. */
    const char* settings_file;
    const char* cache_folder;
    bp_log_level log_level;
    /* Called by one thread at a time while anything made from the runtime lives. Null: no log. */
    void (*log)(void* context, bp_log_level level, const char* message);
    bp_loan log_context;
    size_t threads; /* Including the caller's. 0: what the affinity mask and the cgroup quota allow. */
    /* Replaces our threads. It is copied; its context must outlive all that is made from the runtime. */
    const bp_executor* executor;
    bp_isolation isolation;
    /* A child process counts as hung after this long in one call without an answer or a progress report. */
    double hang_limit_seconds;
    /* The most that the cache folder may hold, in millions of bytes. */
    uint64_t cache_limit_mb;
    int32_t no_cache; /* Kernels are neither looked up nor kept. */
    const bp_memory_cap* memory_caps;
    size_t memory_cap_count;
} bp_runtime_options;

/* `options` may be null. */
BP_API bp_code bp_runtime_create(const bp_runtime_options* options, bp_runtime** runtime,
                                 const bp_sink* error);
BP_API void bp_runtime_release(bp_runtime* runtime);
BP_API bp_code bp_runtime_threads(const bp_runtime* runtime, size_t* threads, const bp_sink* error);
/* Writes an `Inventory`: the devices, the plugins, and those that are unavailable, with reasons. */
BP_API bp_code bp_runtime_inventory(const bp_runtime* runtime, const bp_record_writer* writer,
                                    const bp_sink* error);
/* Writes the `HardwareDevice` that `name` means, without starting it. A device is named by NAME,
   NAME:INDEX, its UUID, its PCI address, or "auto". */
BP_API bp_code bp_runtime_resolve(const bp_runtime* runtime, const char* name, const bp_record_writer* writer,
                                  const bp_sink* error);

/* Writes a `CacheStats`. */
BP_API bp_code bp_runtime_cache_statistics(const bp_runtime* runtime, const bp_record_writer* writer,
                                           const bp_sink* error);
/* Removes every cached kernel, from memory and from the folder. Compiled models keep theirs. */
BP_API bp_code bp_runtime_clear_cache(bp_runtime* runtime, const bp_sink* error);

/* Writes the `Telemetry` of a device, without starting it. Energy counts from the runtime's first reading,
   and a rate that comes from a counter is since the reading before. */
BP_API bp_code bp_runtime_telemetry(const bp_runtime* runtime, const char* device,
                                    const bp_record_writer* writer, const bp_sink* error);
/* Writes a `Diagnosis` (<backplane/api/diagnosis.hpp>): what was looked for, where, and what came of it. */
BP_API bp_code bp_runtime_diagnose(const bp_runtime* runtime, const bp_record_writer* writer,
                                   const bp_sink* error);

struct bp_operators_table;

/* Adds custom operators and fusion rules (<backplane/c/operators.h>) for what is compiled from now on. They
   come before those of plugins. The table is copied, and its entries get the context of `loan`. */
BP_API bp_code bp_runtime_add_operators(bp_runtime* runtime, const struct bp_operators_table* operators,
                                        bp_loan loan, const bp_sink* error);

/* ---- Device: one started device, the same one that the runtime's models use ---- */

/* A device that was lost is started afresh. What was made on it before stays lost. */
BP_API bp_code bp_device_open(const bp_runtime* runtime, const char* name, bp_device** device,
                              const bp_sink* error);
BP_API void bp_device_release(bp_device* device);
/* These write a `HardwareDevice`, a `ProviderStats`, a `MemoryReport` and a `DeviceSettings`. */
BP_API bp_code bp_device_details(const bp_device* device, const bp_record_writer* writer,
                                 const bp_sink* error);
BP_API bp_code bp_device_statistics(const bp_device* device, const bp_record_writer* writer,
                                    const bp_sink* error);
BP_API bp_code bp_device_memory_info(const bp_device* device, const bp_record_writer* writer,
                                     const bp_sink* error);
BP_API bp_code bp_device_settings(const bp_device* device, const bp_record_writer* writer,
                                  const bp_sink* error);
BP_API bp_code bp_device_set_setting(bp_device* device, const char* key, const char* value,
                                     const bp_sink* error);

/* Starts the counts and times of `bp_device_statistics` afresh. BP_UNSUPPORTED if the provider cannot. */
BP_API bp_code bp_device_reset_statistics(bp_device* device, const bp_sink* error);

/* The device's own profiler, without the host's share that `bp_runtime_start_profile` adds. BP_UNSUPPORTED if
   it has none. */
BP_API bp_code bp_device_start_profile(bp_device* device, const char* session, const bp_sink* error);
BP_API bp_code bp_device_stop_profile(bp_device* device, const char* session, const bp_sink* error);
/* Writes a `ProfileSummary`. */
BP_API bp_code bp_device_profile(const bp_device* device, const char* session, const bp_record_writer* writer,
                                 const bp_sink* error);
BP_API bp_code bp_device_reset_profiles(bp_device* device, const bp_sink* error);

/* ---- Tensor: dense, row-major elements. Order accesses to them as you would to any memory. ---- */

typedef struct bp_tensor_type {
    bp_data_type element;
    size_t rank;
    const int64_t* shape;
} bp_tensor_type;

/* Uninitialised memory on `device`, or on the host if that is null. */
BP_API bp_code bp_tensor_allocate(const bp_device* device, const bp_tensor_type* type, bp_tensor** tensor,
                                  const bp_sink* error);
/* Uses `size` bytes of the caller's, aligned to their elements, without a copy. */
BP_API bp_code bp_tensor_wrap(const bp_tensor_type* type, void* data, size_t size, bp_loan loan,
                              bp_tensor** tensor, const bp_sink* error);
/* The same for a buffer that the caller got from the device's own driver. */
BP_API bp_code bp_tensor_wrap_buffer(const bp_device* device, const bp_tensor_type* type,
                                     const bp_buffer* buffer, bp_loan loan, bp_tensor** tensor,
                                     const bp_sink* error);
/* Makes `size` bytes of the caller's a tensor on `device`, whose kernels then use them in place.
   BP_UNSUPPORTED if the driver cannot, or not at this address and size, or if the device is isolated. */
BP_API bp_code bp_tensor_import(const bp_device* device, const bp_tensor_type* type, void* data, size_t size,
                                bp_loan loan, bp_tensor** tensor, const bp_sink* error);
/* Reads a NumPy .npy file, a .npz file of one array, or an ONNX TensorProto into host memory. */
BP_API bp_code bp_tensor_load(const char* path, bp_tensor** tensor, const bp_sink* error);
/* Writes the format that the extension names: .npy or .pb. Only .pb keeps `name`, which may be null. */
BP_API bp_code bp_tensor_save(const bp_tensor* tensor, const char* path, const char* name,
                              const bp_sink* error);
BP_API void bp_tensor_release(bp_tensor* tensor);

/* The shape and the name last as long as the handle. Only one from a .pb or .npz file has a name. */
BP_API bp_code bp_tensor_get_type(const bp_tensor* tensor, bp_tensor_type* type, const bp_sink* error);
BP_API bp_code bp_tensor_get_name(const bp_tensor* tensor, const char** name, const bp_sink* error);
/* Unless its space is BP_MEMORY_DEVICE, the elements are at `(char*)handle + offset`. */
BP_API bp_code bp_tensor_get_buffer(const bp_tensor* tensor, bp_buffer* buffer, const bp_sink* error);
/* Copies between tensors of one type and shape, wherever they are. Complete on return. */
BP_API bp_code bp_tensor_copy(const bp_tensor* from, bp_tensor* to, const bp_sink* error);

/* ---- Value: what an input or output holds, for models that have sequences or optionals ---- */

/* An optional that is present is its content. */
typedef int32_t bp_value_kind;
enum { BP_VALUE_TENSOR = 0, BP_VALUE_SEQUENCE = 1, BP_VALUE_NOTHING = 2 };

/* Shares `count` tensors: one for a tensor, none for nothing, any number of one type for a sequence. */
BP_API bp_code bp_value_create(bp_value_kind kind, const bp_tensor* const* tensors, size_t count,
                               bp_value** value, const bp_sink* error);
/* ONNX's files do not say which message they hold, so the caller does, as the `Port` says: an OptionalProto
   if `is_optional`, else a SequenceProto if `is_sequence`, else a tensor. NumPy's files are known by their
   content; with `is_sequence`, a .npz file gives all its arrays, with their names. */
BP_API bp_code bp_value_load(const char* path, int32_t is_sequence, int32_t is_optional, bp_value** value,
                             const bp_sink* error);
/* Writes the format that the extension names: .pb, .npy for a tensor, or .npz. `name` may be null. */
BP_API bp_code bp_value_save(const bp_value* value, const char* path, const char* name, int32_t is_optional,
                             const bp_sink* error);
BP_API void bp_value_release(bp_value* value);
BP_API bp_code bp_value_get_kind(const bp_value* value, bp_value_kind* kind, const bp_sink* error);
BP_API bp_code bp_value_get_count(const bp_value* value, size_t* count, const bp_sink* error);
BP_API bp_code bp_value_get_tensor(const bp_value* value, size_t index, bp_tensor** tensor,
                                   const bp_sink* error);

/* ---- Model: what to compute, for no device in particular ---- */

/* Maps an ONNX file, binary or text, and its external data. They need not be trusted, but must not change
   while the model is in use. */
BP_API bp_code bp_model_load(const char* path, bp_model** model, const bp_sink* error);
/* Borrows the bytes of such a file. `data_folder` holds its external data; if null, that is an error. */
BP_API bp_code bp_model_parse(const void* bytes, size_t size, bp_loan loan, const char* data_folder,
                              bp_model** model, const bp_sink* error);

/* What a compiled file begins with. */
#define BP_COMPILED_FILE_MAGIC "\211BPC\r\n\032\n"

/* The same two for a file from `bp_model_save`. It may hold machine code, so trust it as you would a program.
 */
BP_API bp_code bp_model_load_compiled(const char* path, bp_model** model, const bp_sink* error);
BP_API bp_code bp_model_parse_compiled(const void* bytes, size_t size, bp_loan loan, bp_model** model,
                                       const bp_sink* error);
BP_API void bp_model_release(bp_model* model);
/* These write a compiled file: the model with its external data, the state that it carries and any kernels
   from `bp_model_precompile`. BP_UNSUPPORTED for one whose inputs were fixed or have lost their shapes. */
BP_API bp_code bp_model_save(const bp_model* model, const char* path, const bp_sink* error);
BP_API bp_code bp_model_serialize(const bp_model* model, const bp_sink* bytes, const bp_sink* error);
/* The model with the definitions of its custom operators. Until then its outputs are only as declared, and it
   has no text. `bp_compile` links a model itself. */
BP_API bp_code bp_model_link(const bp_model* model, const bp_runtime* runtime, bp_model** linked,
                             const bp_sink* error);
/* An output whose value an input takes in the next run. */
typedef struct bp_carry {
    const char* output;
    const char* input;
} bp_carry;

/* The linked model, with state that each context keeps on the device between its runs. With no pairs, they
   are the outputs that extend an input along a symbolic axis, as `present` extends `past`; such state grows
   in place. Binding a carried input sets the state; until then it is empty, or zeros. Reading its output
   copies it. */
BP_API bp_code bp_model_carry(const bp_model* model, const bp_carry* pairs, size_t count, bp_model** stateful,
                              const bp_sink* error);

typedef struct bp_named_tensor {
    const char* name;
    const bp_tensor* tensor;
} bp_named_tensor;

/* The model with inputs as constants, such as the edges of a graph that stays the same. What depends on
   constants alone is then not computed in each run. It shares the elements, which must be in host memory and
   must not change afterwards. */
BP_API bp_code bp_model_fix_inputs(const bp_model* model, const bp_named_tensor* inputs, size_t count,
                                   bp_model** fixed, const bp_sink* error);
/* The model with inputs that take any shape, for a host that does not enforce the declared ones. */
BP_API bp_code bp_model_forget_shapes(const bp_model* model, bp_model** lenient, const bp_sink* error);
/* Writes a `Signature`: the inputs and outputs with their names, types and symbolic shapes. */
BP_API bp_code bp_model_signature(const bp_model* model, const bp_record_writer* writer,
                                  const bp_sink* error);
/* Writes a `GraphText`: the model in Backplane's operations, for people to read. */
BP_API bp_code bp_model_text(const bp_model* model, const bp_record_writer* writer, const bp_sink* error);

/* A size, or, if `symbol` is not null, a size that each run's inputs decide. "" is a symbol of its own. */
typedef struct bp_dimension {
    int64_t size;
    const char* symbol;
} bp_dimension;

/* What is known of a name before a run. For a sequence, the element and the shape are its tensors'. */
typedef struct bp_declaration {
    size_t struct_size;
    const char* name;
    bp_data_type element; /* 0 if it is not known. */
    int32_t has_shape;
    size_t rank;
    const bp_dimension* shape;
    int32_t is_sequence;
    int32_t is_optional;
} bp_declaration;

/* The comments give the type of `bp_attribute.values`. */
typedef int32_t bp_attribute_kind;
enum {
    BP_ATTRIBUTE_INTEGER = 0,  /* one int64_t */
    BP_ATTRIBUTE_REAL = 1,     /* one double */
    BP_ATTRIBUTE_TEXT = 2,     /* `count` chars */
    BP_ATTRIBUTE_INTEGERS = 3, /* `count` int64_t */
    BP_ATTRIBUTE_REALS = 4,    /* `count` doubles */
    BP_ATTRIBUTE_TEXTS = 5,    /* `count` pointers to strings */
    BP_ATTRIBUTE_TENSOR = 6,   /* a bp_tensor, taken as by `bp_builder_add_constant` */
    BP_ATTRIBUTE_GRAPH = 7     /* a bp_builder, copied as it is now. Its nodes may read the outer names */
};

typedef struct bp_attribute {
    const char* name;
    bp_attribute_kind kind;
    size_t count;
    const void* values;
} bp_attribute;

#define BP_OWN_DOMAIN "ai.backplane"

typedef struct bp_node {
    size_t struct_size;
    const char* name;   /* May be null. */
    const char* domain; /* Null or "" for ONNX's operators, BP_OWN_DOMAIN for Backplane's operations. */
    const char* op_type;
    bp_strings inputs; /* "" is an omitted operand. */
    bp_strings outputs;
    const bp_attribute* attributes;
    size_t attribute_count;
} bp_node;

/* `opset` is the version of ONNX's operator set that the nodes follow. */
BP_API bp_code bp_builder_create(int64_t opset, bp_builder** builder, const bp_sink* error);
BP_API void bp_builder_release(bp_builder* builder);
BP_API bp_code bp_builder_import_domain(bp_builder* builder, const char* domain, int64_t version,
                                        const bp_sink* error);
BP_API bp_code bp_builder_add_input(bp_builder* builder, const bp_declaration* input, const bp_sink* error);
/* Tells what a node's result is. With that, `bp_builder_support` sees past a node that it declines. An output
   that is added afterwards has this type. */
BP_API bp_code bp_builder_declare(bp_builder* builder, const bp_declaration* result, const bp_sink* error);
/* Shares the elements of a host tensor, which must not change afterwards. */
BP_API bp_code bp_builder_add_constant(bp_builder* builder, const char* name, const bp_tensor* tensor,
                                       const bp_sink* error);
/* A node comes after the nodes that it reads. */
BP_API bp_code bp_builder_add_node(bp_builder* builder, const bp_node* node, const bp_sink* error);
BP_API bp_code bp_builder_add_output(bp_builder* builder, const char* name, const bp_sink* error);
/* Checks what has been added and makes a model of it. The builder stays usable. */
BP_API bp_code bp_builder_build(const bp_builder* builder, bp_model** model, const bp_sink* error);

/* ---- Compiled model: a model placed on devices. Threads share it, each with its own context. ---- */

/* Watches one long call. Either function may be null. */
typedef struct bp_monitor {
    size_t struct_size;
    void* context;
    /* Called on the calling thread: `done` of the `total` parts of `stage` have ended. */
    void (*progress)(void* context, const char* stage, size_t done, size_t total);
    /* Polled from any thread. Non-zero ends the call with BP_CANCELLED. */
    int32_t (*is_cancelled)(void* context);
} bp_monitor;

/* Has a device that takes only fixed shapes run a symbolic dimension at the next power of two, from 16 on, so
   that it compiles for few sizes. Inputs are padded with zeros, and outputs are cut back. The model's answer
   must not depend on positions that its mask hides. */
typedef struct bp_bucket {
    const char* dimension;
    const char* mask; /* The input that is padded along that dimension, or else its last, with `hidden`. */
    double hidden;
} bp_bucket;

/* Where and when to compile. All zero is the default. */
typedef struct bp_placement {
    size_t struct_size;
    const char* devices;    /* In order of priority, such as "a,b:1". Null or "" means "auto". */
    const bp_setting* pins; /* From a node's name to the device that must run it. */
    size_t pin_count;
    /* Makes it an error, not a warning, that all of `devices` decline a node, fail to compile it or lack the
       memory for it. */
    int32_t no_fallback;
    /* Makes it an error that a run needs something compiled. Warm up instead. */
    int32_t no_compiling_in_runs;
    /* Otherwise, the options that are left at their defaults are those of the model's compiled file. */
    int32_t no_options_from_file;
    const bp_bucket* buckets;
    size_t bucket_count;
    /* These pass over every device whose capability does not promise the same. */
    int32_t exact;
    int32_t deterministic;
} bp_placement;

/* What another runtime asks before it hands over parts of its graph. All zero is the default. */
typedef struct bp_support_query {
    size_t struct_size;
    /* The positions of nodes that the host runs itself. Only the names that they read and give matter. */
    const size_t* withheld;
    size_t withheld_count;
    int32_t only_tensors_cross; /* No sequence or optional enters or leaves a group. */
} bp_support_query;

/* Writes a `SupportReport` (<backplane/api/support_records.hpp>): which of the builder's nodes the devices of
   `placement` take, why not the others, and the groups that can each be compiled as one model. It compiles
   nothing. A node whose shapes only a run can tell is judged by its operator and declared types. `query`,
   `placement` and `options` may be null. */
BP_API bp_code bp_builder_support(const bp_builder* builder, const bp_runtime* runtime,
                                  const bp_support_query* query, const bp_placement* placement,
                                  const bp_compilation_options* options, const bp_record_writer* writer,
                                  const bp_sink* error);

/* `placement`, `options` and `monitor` may be null. */
BP_API bp_code bp_compile(const bp_runtime* runtime, const bp_model* model, const bp_placement* placement,
                          const bp_compilation_options* options, const bp_monitor* monitor,
                          bp_compiled_model** compiled, const bp_sink* error);
BP_API void bp_compiled_model_release(bp_compiled_model* compiled);

/* The sizes `first`, `first + step`, ... up to `last` of one symbolic dimension. */
typedef struct bp_symbol_range {
    const char* symbol;
    int64_t first;
    int64_t last;
    int64_t step;
} bp_symbol_range;

/* Compiles, and keeps, all that runs need for every combination of the sizes. It takes one range for
   each symbol of the inputs. `monitor` may be null. */
BP_API bp_code bp_compiled_model_warm_up(const bp_compiled_model* compiled, const bp_symbol_range* ranges,
                                         size_t count, const bp_monitor* monitor, const bp_sink* error);
/* These write an `Explanation` and a `ModelStats`. */
BP_API bp_code bp_compiled_model_explain(const bp_compiled_model* compiled, const bp_record_writer* writer,
                                         const bp_sink* error);
BP_API bp_code bp_compiled_model_statistics(const bp_compiled_model* compiled, const bp_record_writer* writer,
                                            const bp_sink* error);
/* Writes a `Verification`: what the option `verify` has found in the runs so far. */
BP_API bp_code bp_compiled_model_verification(const bp_compiled_model* compiled,
                                              const bp_record_writer* writer, const bp_sink* error);

typedef struct bp_target {
    size_t struct_size;
    /* PLUGIN for its best device here, or PLUGIN:ARCHITECTURE, such as "cpu:avx512". */
    const char* target;
    /* The sizes to compile for, where that matters, as in `bp_compiled_model_warm_up`. May be none. */
    const bp_symbol_range* ranges;
    size_t range_count;
} bp_target;

/* The model with its kernels, for `bp_model_save`. `bp_compile` restores those, and takes their device and
   options unless it is given others. It is BP_UNAVAILABLE if that device cannot run them. `writer` gets the
   `ModelStats` of what was compiled. It, `options` and `monitor` may be null. */
BP_API bp_code bp_model_precompile(const bp_model* model, const bp_runtime* runtime, const bp_target* target,
                                   const bp_compilation_options* options, const bp_monitor* monitor,
                                   const bp_record_writer* writer, bp_model** precompiled,
                                   const bp_sink* error);

/* Writes `ExportedFiles`: the model in a form that runs without Backplane, such as a module of WebAssembly
   with its loader. There are none if the target's plugin has no such form. Each range fixes its symbol at one
   size. `options` and `monitor` may be null. */
BP_API bp_code bp_model_export(const bp_model* model, const bp_runtime* runtime, const bp_target* target,
                               const bp_compilation_options* options, const bp_monitor* monitor,
                               const bp_record_writer* writer, const bp_sink* error);

/* ---- Profiles: where a runtime's time, memory and energy go ---- */

/* Named sessions, which may overlap. One sees all of the runtime's models and devices, and every model that
   the process reads. Starting a stopped one resumes it. Its memory is bounded however long it runs. */
BP_API bp_code bp_runtime_start_profile(bp_runtime* runtime, const char* session, const bp_sink* error);
BP_API bp_code bp_runtime_stop_profile(bp_runtime* runtime, const char* session, const bp_sink* error);
/* Stops and forgets a session, or every one if that is null. */
BP_API bp_code bp_runtime_reset_profile(bp_runtime* runtime, const char* session, const bp_sink* error);
/* Writes a `Profile` (<backplane/api/profile_records.hpp>). The session may still be running. */
BP_API bp_code bp_runtime_profile(const bp_runtime* runtime, const char* session,
                                  const bp_record_writer* writer, const bp_sink* error);

typedef int32_t bp_profile_format;
enum {
    BP_PROFILE_TRACE = 0, /* JSON in the Trace Event Format, which Perfetto opens. */
    BP_PROFILE_HTML = 1   /* One page that needs no other file. */
};

BP_API bp_code bp_runtime_render_profile(const bp_runtime* runtime, const char* session,
                                         bp_profile_format format, const bp_sink* bytes,
                                         const bp_sink* error);

/* Times a device for a second or two, and writes its `Roof`. Profiles and "auto" use that from then on. With
   `keep`, so do later runtimes that have the same cache folder. `monitor` may be null. */
BP_API bp_code bp_runtime_measure(bp_runtime* runtime, const char* device, int32_t keep,
                                  const bp_monitor* monitor, const bp_record_writer* writer,
                                  const bp_sink* error);

/* ---- Context: all that a run changes ---- */

BP_API bp_code bp_context_create(const bp_compiled_model* compiled, bp_context** context,
                                 const bp_sink* error);
/* Cancels a run in progress and waits for it. */
BP_API void bp_context_release(bp_context* context);

/* The context keeps the tensor until another is bound; each run reads its elements afresh. */
BP_API bp_code bp_context_bind_input(bp_context* context, const char* name, const bp_tensor* tensor,
                                     const bp_sink* error);
/* The same for any kind of input. An optional input that was never bound is nothing. */
BP_API bp_code bp_context_bind_value(bp_context* context, const char* name, const bp_value* value,
                                     const bp_sink* error);
/* Has runs write an output into `tensor`, which may overlap inputs but no other output. Null undoes it. */
BP_API bp_code bp_context_bind_output(bp_context* context, const char* name, bp_tensor* tensor,
                                      const bp_sink* error);
/* Sets one of `types` for each of the named outputs, to what it is for the bound inputs. The shapes last
   until the context's next call. BP_UNSUPPORTED if only a run can tell. Like a run, it can time out. */
BP_API bp_code bp_context_output_types(bp_context* context, bp_strings names, bp_tensor_type* types,
                                       const bp_sink* error);
/* Compiles, and keeps, all that a run with the bound inputs needs. Where that depends on what the model
   computes, it makes a run, which can time out, but writes no bound output. `monitor` may be null. */
BP_API bp_code bp_context_warm_up(bp_context* context, const bp_monitor* monitor, const bp_sink* error);

/* Has runs queue the work of `device` on a stream of the caller's, such as a CUstream, and so after what the
   caller has queued there. Null is the driver's default stream. It must stay valid until the context is
   released or given another. BP_UNSUPPORTED if the driver has no streams, or the device is isolated. */
BP_API bp_code bp_context_use_stream(bp_context* context, const bp_device* device, void* stream,
                                     const bp_sink* error);

/* Has runs use the caller's threads instead of the runtime's. Null undoes it. The table is copied, and what
   it refers to must be valid during each call on the context. Another `threads` makes the next run plan anew.
 */
BP_API bp_code bp_context_use_executor(bp_context* context, const bp_executor* executor,
                                       const bp_sink* error);

/* Has each later run end with BP_TIMED_OUT once it has taken that long. 0 is no limit. Like a cancellation,
   this is noticed between the steps of a kernel, and work that is queued on a device still ends first. */
BP_API bp_code bp_context_set_timeout(bp_context* context, double seconds, const bp_sink* error);

/* Lets go of all bound tensors and of the latest outputs, which ends their loans. State stays. */
BP_API bp_code bp_context_unbind(bp_context* context, const bp_sink* error);

/* Forgets the state of a model from `bp_model_carry`. */
BP_API bp_code bp_context_reset_state(bp_context* context, const bp_sink* error);

/* Returns when the outputs are complete. After a failure their elements are unspecified, and the
   context stays usable. */
BP_API bp_code bp_context_run(bp_context* context, const bp_sink* error);
/* An output of the latest run: the bound tensor, or else a host tensor that later runs leave alone.
   Release it before the next run to let that run reuse its memory. */
BP_API bp_code bp_context_get_output(const bp_context* context, const char* name, bp_tensor** tensor,
                                     const bp_sink* error);
/* The same for any kind of output. */
BP_API bp_code bp_context_get_value(const bp_context* context, const char* name, bp_value** value,
                                    const bp_sink* error);

/* Called on the context's thread when a run ends. It may use, restart or release the context, but not
   wait for it. `message` is "" on success and lasts for the call. */
typedef void (*bp_completion)(void* argument, bp_code code, const char* message);

/* Starts a run on the context's own thread. Until it ends, the context takes only the three calls below
   and `bp_context_release`. Other threads' calls then wait until `completion`, which may be null, returns. */
BP_API bp_code bp_context_start(bp_context* context, bp_completion completion, void* argument,
                                const bp_sink* error);
/* Sets `done` to whether `bp_context_wait` would return at once. */
BP_API bp_code bp_context_poll(const bp_context* context, int32_t* done, const bp_sink* error);
/* Waits for the latest started run and returns its outcome. */
BP_API bp_code bp_context_wait(bp_context* context, const bp_sink* error);
/* Asks the run or warm-up in progress, if any, to end with BP_CANCELLED. Any thread may call it at any
   time, and so may a signal handler. */
BP_API bp_code bp_context_cancel(bp_context* context, const bp_sink* error);

#ifdef __cplusplus
}
#endif

#endif
