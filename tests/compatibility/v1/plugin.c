/* A whole plugin in plain C: a software device that adds two f32 tensors in the host's memory. The host has
 * a default for every entry that the tables leave out. */
#include <stdlib.h>

#include <backplane/plugin.h>

/* An input of the kernel, or a constant if `weight.retain` is set. */
typedef struct operand {
    uint32_t input;
    bp_weight weight;
} operand;

struct bp_kernel {
    operand operands[2];
};

static void write_list_of_one(const bp_record_writer* result, const char* key, const char* item) {
    result->open(result->context, key, BP_LIST);
    bp_write_text(result, NULL, item);
    result->close(result->context);
}

static bp_code discover_devices(bp_discovery* discovery, const bp_record_writer* result,
                                const bp_sink* error) {
    (void)discovery, (void)error;
    result->open(result->context, "devices", BP_LIST);
    result->open(result->context, NULL, BP_RECORD);
    bp_write_text(result, "name", "Adder on the host");
    bp_write_text(result, "vendor", "Backplane");
    bp_write_text(result, "realization", "software");
    result->open(result->context, "capability", BP_RECORD);
    write_list_of_one(result, "operations", "add");
    write_list_of_one(result, "data_types", "f32");
    result->flag(result->context, "deterministic", 1);
    result->close(result->context);
    result->close(result->context);
    result->close(result->context);
    return BP_OK;
}

static bp_code create_provider(bp_discovery* discovery, uint32_t index, bp_provider** provider,
                               const bp_sink* error) {
    (void)discovery;
    if (index != 0) return bp_fail(error, BP_NOT_FOUND, "the only device has index 0");
    *provider = NULL; /* It has no state. */
    return BP_OK;
}

static int is_operation(const bp_flat_graph* graph, const bp_flat_node* node, const char* name) {
    return strcmp(bp_flat_text(graph, node->operation), name) == 0;
}

static int is_f32_sum(const bp_flat_graph* graph, const bp_flat_node* node) {
    return is_operation(graph, node, "add") &&
           bp_flat_value_at(graph, bp_flat_index(graph, node->outputs, 0))->element == BP_F32;
}

static bp_code supports(bp_provider* provider, const bp_flat_graph* graph,
                        const bp_compilation_options* options, const bp_answers* answers,
                        const bp_sink* error) {
    (void)provider, (void)options, (void)error;
    for (uint32_t i = 0; i < bp_flat_root(graph)->nodes.count; ++i) {
        if (is_f32_sum(graph, bp_flat_node_at(graph, i)))
            answers->answer(answers->context, i, BP_SUPPORT_NATIVE, NULL);
    }
    return BP_OK;
}

/* One node to a kernel leaves it no tensors of its own to keep. */
static bp_code supports_group(bp_provider* provider, const bp_flat_graph* subgraph,
                              const bp_compilation_options* options, size_t* most_nodes,
                              const bp_sink* reason, const bp_sink* error) {
    (void)provider, (void)subgraph, (void)options, (void)reason, (void)error;
    *most_nodes = 1;
    return BP_OK;
}

static operand keep_operand(const bp_flat_graph* graph, uint32_t value) {
    const bp_flat_region* root = bp_flat_root(graph);
    operand found = {0};
    for (uint32_t i = 0; i < root->inputs.count; ++i) {
        if (bp_flat_index(graph, root->inputs, i) == value) found.input = i;
    }
    for (uint32_t i = 0; i < root->nodes.count; ++i) {
        const bp_flat_node* node = bp_flat_node_at(graph, i);
        if (node->weight == BP_FLAT_NONE || bp_flat_index(graph, node->outputs, 0) != value) continue;
        found.weight = graph->weights[node->weight];
        found.weight.retain(found.weight.owner);
    }
    return found;
}

static bp_code compile(bp_provider* provider, const bp_flat_graph* subgraph,
                       const bp_compilation_options* options, const bp_services* services, bp_kernel** kernel,
                       const bp_sink* error) {
    (void)provider, (void)options, (void)services;
    const bp_flat_node* sum = NULL;
    uint32_t computed = 0;
    for (uint32_t i = 0; i < bp_flat_root(subgraph)->nodes.count; ++i) {
        if (is_operation(subgraph, bp_flat_node_at(subgraph, i), "constant")) continue;
        sum = bp_flat_node_at(subgraph, i);
        ++computed;
    }
    if (computed != 1 || !is_f32_sum(subgraph, sum))
        return bp_fail(error, BP_UNSUPPORTED, "a kernel is one sum of f32 tensors");
    *kernel = malloc(sizeof(bp_kernel));
    if (!*kernel) return bp_fail(error, BP_OUT_OF_MEMORY, "out of host memory");
    for (uint32_t i = 0; i < 2; ++i)
        (*kernel)->operands[i] = keep_operand(subgraph, bp_flat_index(subgraph, sum->inputs, i));
    return BP_OK;
}

static void destroy_kernel(bp_kernel* kernel) {
    for (size_t i = 0; i < 2; ++i) {
        const bp_weight* weight = &kernel->operands[i].weight;
        if (weight->retain) weight->release(weight->owner);
    }
    free(kernel);
}

static char* address_of(const bp_buffer* buffer) {
    return (char*)buffer->handle + buffer->offset;
}

static float element_of(const operand* source, const bp_execution* run, size_t position) {
    const char* bytes = source->weight.retain ? source->weight.data : address_of(&run->inputs[source->input]);
    float element = 0;
    memcpy(&element, bytes + position * sizeof(float), sizeof(float)); /* A weight may be unaligned. */
    return element;
}

static bp_code execute(bp_kernel* kernel, const bp_execution* run, const bp_sink* error) {
    (void)error;
    for (size_t i = 0; i < run->outputs[0].size / sizeof(float); ++i) {
        ((float*)address_of(&run->outputs[0]))[i] =
            element_of(&kernel->operands[0], run, i) + element_of(&kernel->operands[1], run, i);
    }
    return BP_OK;
}

static const bp_discovery_table discovery_table = {.struct_size = sizeof(bp_discovery_table),
                                                   .discover_devices = discover_devices,
                                                   .create_provider = create_provider};
static const bp_provider_table provider_table = {.struct_size = sizeof(bp_provider_table),
                                                 .supports = supports,
                                                 .compile = compile,
                                                 .supports_group = supports_group};
static const bp_kernel_table kernel_table = {
    .struct_size = sizeof(bp_kernel_table), .destroy = destroy_kernel, .execute = execute};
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
