/* Plugins that misbehave before a device is opened, each in the way that its name says. Those that "meet"
 * find their device only while the other one is looking too. */
#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <backplane/plugin.h>

static int is(const char* name) {
    return strcmp(BACKPLANE_PLUGIN_NAME, name) == 0;
}

static void hang(void) {
    for (;;) pause();
}

__attribute__((constructor)) static void on_load(void) {
    if (is("crashes_on_load")) raise(SIGSEGV);
    if (is("hangs_on_load")) hang();
}

static bp_code discover_devices(bp_discovery* discovery, const bp_record_writer* result,
                                const bp_sink* error) {
    (void)discovery, (void)error;
    if (is("crashes_in_discovery")) abort();
    if (is("exits_in_discovery")) exit(7);
    if (is("hangs_in_discovery")) hang();
    if (is("chatters")) puts("Welcome to the driver!");
    /* Opening one end of a named pipe waits for the other. */
    if (is("meets_first")) close(open("meeting_place", O_RDONLY));
    if (is("meets_second")) close(open("meeting_place", O_WRONLY));

    result->open(result->context, "devices", BP_LIST);
    result->open(result->context, NULL, BP_RECORD);
    bp_write_text(result, "realization", "stand_in");
    result->close(result->context);
    result->close(result->context);
    return BP_OK;
}

static bp_code create_provider(bp_discovery* discovery, uint32_t index, bp_provider** provider,
                               const bp_sink* error) {
    (void)discovery, (void)index, (void)provider;
    return bp_fail(error, BP_UNAVAILABLE, "it cannot be opened");
}

static bp_code supports(bp_provider* provider, const bp_flat_graph* graph,
                        const bp_compilation_options* options, const bp_answers* answers,
                        const bp_sink* error) {
    (void)provider, (void)graph, (void)options, (void)answers, (void)error;
    return BP_UNSUPPORTED;
}

static bp_code compile(bp_provider* provider, const bp_flat_graph* subgraph,
                       const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel,
                       const bp_sink* error) {
    (void)provider, (void)subgraph, (void)options, (void)services, (void)kernel, (void)error;
    return BP_UNSUPPORTED;
}

static bp_code execute(bp_kernel* kernel, const bp_execution* execution, const bp_sink* error) {
    (void)kernel, (void)execution, (void)error;
    return BP_UNSUPPORTED;
}

bp_code backplane_plugin_negotiate(const bp_host* host, const bp_plugin** plugin, const bp_sink* error) {
    (void)host, (void)error;
    static const bp_discovery_table discovery = {.struct_size = sizeof(discovery),
                                                 .discover_devices = discover_devices,
                                                 .create_provider = create_provider};
    static const bp_provider_table provider = {
        .struct_size = sizeof(provider), .supports = supports, .compile = compile};
    static const bp_kernel_table kernel = {.struct_size = sizeof(kernel), .execute = execute};
    static const bp_plugin tables = {.struct_size = sizeof(tables),
                                     .abi_version = BP_PLUGIN_ABI_VERSION,
                                     .name = BACKPLANE_PLUGIN_NAME,
                                     .version = BACKPLANE_PLUGIN_VERSION,
                                     .discovery = &discovery,
                                     .provider = &provider,
                                     .kernel = &kernel};
    *plugin = &tables;
    return BP_OK;
}
