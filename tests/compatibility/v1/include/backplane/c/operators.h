/* Custom operators and fusion rules. Plugins give this table as an extension, and programs give it to
 * `bp_runtime_add_operators`. C++ uses <backplane/sdk/operators.hpp>. */
#ifndef BACKPLANE_C_OPERATORS_H
#define BACKPLANE_C_OPERATORS_H

#include <backplane/c/graph_format.h>
#include <backplane/c/record.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BP_OPERATORS_EXTENSION "backplane.operators"
#define BP_OPERATORS_VERSION UINT32_C(1)

/* Receives one graph, which is lent for the call. */
typedef struct bp_graph_sink {
    size_t struct_size;
    void* context;
    void (*take)(void* context, const bp_flat_graph* graph);
} bp_graph_sink;

/* An operator's full name is its ONNX domain, a dot and its name. One thread at a time calls these entries.
 * A plugin's `context` is its `bp_discovery`. */
typedef struct bp_operators_table {
    size_t struct_size;
    /* Writes an `OperatorList` of <backplane/sdk/operator_library.hpp>. */
    bp_code (*list)(void* context, const bp_record_writer* result, const bp_sink* error);
    /* Optional if the list has only rules. `call` has an input for each operand, and its last node is the
       operator's, without outputs. That node reads a constant instead of an input whose few elements are
       known. `version` is the one of the domain that the model imports.
       The answer has the same inputs, and ends with that node, now with its outputs and any further
       attributes. The node's one region, if it has any, is its decomposition: a graph of built-in operations
       from the same inputs to the results. The answer's requirements are checked before each run. */
    bp_code (*define)(void* context, const bp_flat_graph* call, int64_t version, const bp_graph_sink* answer,
                      const bp_sink* error);
} bp_operators_table;

#ifdef __cplusplus
}
#endif

#endif
