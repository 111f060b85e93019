/* Stands between the host and the plugin WRAPPED, and makes one of them look like another RELEASE.
 *
 * An older struct has only the fields that are required. A newer one has more, which hold nonsense. Either
 * ends where an inaccessible page begins, so whoever reads beyond its size crashes. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <backplane/plugin.h>

enum { oldest_plugin, older_plugin, newer_plugin, older_host, newer_host };
enum { added_bytes = 64 };

static const int release = RELEASE;
static const bp_plugin* wrapped;

/* Copies are never freed: the tests are short. */
static const void* resize(const void* original, size_t older_size) {
    if (!original) return NULL;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t own_size = *(const size_t*)original;
    const size_t size =
        release == newer_plugin || release == newer_host ? own_size + added_bytes : older_size;
    char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
    char* copy = memset(pages + page - size, 0xa5, size);
    memcpy(copy, original, size < own_size ? size : own_size);
    return memcpy(copy, &size, sizeof(size));
}

#define BEFORE(type, field, original) resize(original, offsetof(type, field))
/* For a struct that has never been smaller. */
#define WHOLE(original) resize(original, sizeof(*(original)))

static const void* find_extension(const char* name, uint32_t version) {
    const void* table = wrapped->find_extension(name, version);
    if (strcmp(name, BP_STREAMS_EXTENSION) == 0) return BEFORE(bp_streams_table, wait_for, table);
    if (strcmp(name, BP_PROFILING_EXTENSION) == 0) return BEFORE(bp_profiling_table, has_profiler, table);
    if (strcmp(name, BP_SERIALIZATION_EXTENSION) == 0) return WHOLE((const bp_serialization_table*)table);
    if (strcmp(name, BP_OPERATORS_EXTENSION) == 0) return BEFORE(bp_operators_table, define, table);
    return NULL;
}

static const bp_plugin* resize_plugin(bp_plugin plugin, const bp_provider_table* provider) {
    plugin.discovery = BEFORE(bp_discovery_table, device_details, plugin.discovery);
    plugin.provider = BEFORE(bp_provider_table, initialize, provider);
    plugin.kernel = BEFORE(bp_kernel_table, prepare, plugin.kernel);
    plugin.memory = BEFORE(bp_memory_table, info, plugin.memory); /* With streams, it needs synchronize. */
    plugin.find_extension = find_extension;
    return release == oldest_plugin ? BEFORE(bp_plugin, memory, &plugin) : WHOLE(&plugin);
}

static const bp_services* resize_services(const bp_services* lent) {
    bp_services services = *lent;
    services.executor = WHOLE(services.executor);
    services.cancellation = WHOLE(services.cancellation);
    services.progress = WHOLE(services.progress);
    return BEFORE(bp_services, cancellation, &services);
}

static bp_code create(const bp_host* host, bp_discovery** discovery, const bp_sink* error) {
    return wrapped->discovery->create(WHOLE(host), discovery, WHOLE(error));
}

static bp_code discover_devices(bp_discovery* discovery, const bp_record_writer* result,
                                const bp_sink* error) {
    return wrapped->discovery->discover_devices(discovery, WHOLE(result), WHOLE(error));
}

static bp_code supports(bp_provider* provider, const bp_flat_graph* graph,
                        const bp_compilation_options* options, const bp_answers* answers,
                        const bp_sink* error) {
    return wrapped->provider->supports(provider, WHOLE(graph), BEFORE(bp_compilation_options, flags, options),
                                       WHOLE(answers), WHOLE(error));
}

static bp_code compile(bp_provider* provider, const bp_flat_graph* subgraph,
                       const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel,
                       const bp_sink* error) {
    return wrapped->provider->compile(provider, WHOLE(subgraph),
                                      BEFORE(bp_compilation_options, flags, options),
                                      resize_services(services), kernel, WHOLE(error));
}

static bp_code execute(bp_kernel* kernel, const bp_execution* lent, const bp_sink* error) {
    bp_execution execution = *lent;
    execution.services = resize_services(execution.services);
    return wrapped->kernel->execute(kernel, BEFORE(bp_execution, services, &execution), WHOLE(error));
}

static const bp_plugin* resize_host(bp_plugin plugin, bp_provider_table provider) {
    bp_discovery_table discovery = *plugin.discovery;
    bp_kernel_table kernel = *plugin.kernel;
    discovery.create = create;
    discovery.discover_devices = discover_devices;
    provider.supports = supports;
    provider.compile = compile;
    kernel.execute = execute;
    plugin.discovery = WHOLE(&discovery);
    plugin.provider = WHOLE(&provider);
    plugin.kernel = WHOLE(&kernel);
    return WHOLE(&plugin);
}

bp_code backplane_plugin_negotiate(const bp_host* host, const bp_plugin** plugin, const bp_sink* error) {
    void* library = dlopen(WRAPPED, RTLD_NOW | RTLD_LOCAL);
    if (!library) return bp_fail(error, BP_UNAVAILABLE, dlerror());
    bp_code (*negotiate)(const bp_host*, const bp_plugin**, const bp_sink*) = NULL;
    *(void**)&negotiate = dlsym(library, "backplane_plugin_negotiate");

    bp_host shown = *host;
    if (release == newer_host) shown.newest_abi_version += 5;
    const bp_code code = negotiate(WHOLE(&shown), &wrapped, error);
    if (code != BP_OK) return code;

    bp_plugin renamed = *wrapped;
    bp_provider_table provider = *wrapped->provider;
    renamed.name = BACKPLANE_PLUGIN_NAME;
    renamed.version = BACKPLANE_PLUGIN_VERSION;
    provider.name = NULL;
    *plugin = release >= older_host ? resize_host(renamed, provider) : resize_plugin(renamed, &provider);
    return BP_OK;
}
