/* The least that a plugin in C needs: it adds two f32 tensors in the host's memory. */
#include <backplane/plugin.h>

static bp_code discover_devices(bp_discovery* discovery, const bp_record_writer* result,
                                const bp_sink* error) {
    (void)discovery, (void)error;
    result->open(result->context, "devices", BP_LIST);
    result->open(result->context, NULL, BP_RECORD);
    bp_write_text(result, "name", "Adder");
    bp_write_text(result, "realization", "stand_in");
    result->close(result->context);
    result->close(result->context);
    return BP_OK;
}

static bp_code create_provider(bp_discovery* discovery, uint32_t index, bp_provider** provider,
                               const bp_sink* error) {
    (void)discovery, (void)index, (void)error;
    *provider = NULL;
    return BP_OK;
}

static bp_code supports(bp_provider* provider, const bp_flat_graph* graph,
                        const bp_compilation_options* options, const bp_answers* answers,
                        const bp_sink* error) {
    (void)provider, (void)options, (void)error;
    for (uint32_t i = 0; i < bp_flat_root(graph)->nodes.count; ++i) {
        const bp_flat_node* node = bp_flat_node_at(graph, i);
        if (strcmp(bp_flat_text(graph, node->operation), "add") == 0 &&
            bp_flat_value_at(graph, bp_flat_index(graph, node->outputs, 0))->element == BP_F32) {
            answers->answer(answers->context, i, BP_SUPPORT_NATIVE, NULL);
        }
    }
    return BP_OK;
}

static bp_code compile(bp_provider* provider, const bp_flat_graph* subgraph,
                       const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel,
                       const bp_sink* error) {
    (void)provider, (void)options, (void)services;
    if (bp_flat_root(subgraph)->nodes.count != 1 || bp_flat_root(subgraph)->inputs.count != 2) {
        return bp_fail(error, BP_COMPILE_FAILED, "plain_c takes one sum of two inputs");
    }
    *kernel = NULL;
    return BP_OK;
}

static float* elements(const bp_buffer* buffer) {
    return (float*)((char*)buffer->handle + buffer->offset);
}

static bp_code execute(bp_kernel* kernel, const bp_execution* run, const bp_sink* error) {
    (void)kernel, (void)error;
    for (size_t i = 0; i < run->outputs[0].size / sizeof(float); ++i) {
        elements(&run->outputs[0])[i] = elements(&run->inputs[0])[i] + elements(&run->inputs[1])[i];
    }
    return BP_OK;
}

static const bp_discovery_table discovery_table = {.struct_size = sizeof(bp_discovery_table),
                                                   .discover_devices = discover_devices,
                                                   .create_provider = create_provider};
static const bp_provider_table provider_table = {
    .struct_size = sizeof(bp_provider_table), .supports = supports, .compile = compile};
static const bp_kernel_table kernel_table = {.struct_size = sizeof(bp_kernel_table), .execute = execute};
static const bp_plugin tables = {.struct_size = sizeof(bp_plugin),
                                 .abi_version = BP_PLUGIN_ABI_VERSION,
                                 .name = BACKPLANE_PLUGIN_NAME,
                                 .version = BACKPLANE_PLUGIN_VERSION,
                                 .discovery = &discovery_table,
                                 .provider = &provider_table,
                                 .kernel = &kernel_table};

bp_code backplane_plugin_negotiate(const bp_host* host, const bp_plugin** plugin, const bp_sink* error) {
    if (bp_common_abi_version(host, 1, 1) == 0)
        return bp_fail(error, BP_INCOMPATIBLE_VERSION, "needs version 1");
    *plugin = &tables;
    return BP_OK;
}
