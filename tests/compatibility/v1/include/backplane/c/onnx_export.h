/* A host extension for plugins whose compiler reads ONNX. See docs/subgraph-as-onnx.md.
 * C++ plugins use <backplane/sdk/onnx.hpp>. */
#ifndef BACKPLANE_C_ONNX_EXPORT_H
#define BACKPLANE_C_ONNX_EXPORT_H

#include <backplane/c/graph_format.h>
#include <backplane/c/record.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BP_ONNX_EXTENSION "backplane.onnx"
#define BP_ONNX_VERSION UINT32_C(1)

/* The opset of ONNX's default domain that this version of the extension writes. */
#define BP_ONNX_OPSET 21

/* From `bp_host::find_extension`. Any thread may call its entries, none of which is null. */
typedef struct bp_onnx_table {
    size_t struct_size;
    /* Writes a serialised ModelProto that holds its weights. Inputs and outputs are the graph's, in order.
       After those inputs comes an int64 scalar for each symbol that the model needs and that no input's shape
       tells; it has the symbol's name. Fails with BP_UNSUPPORTED if `describe` refuses a node, or if the
       model exceeds 2 GiB. */
    bp_code (*write)(const bp_flat_graph* graph, const bp_sink* model, const bp_sink* error);
    /* Writes the list "nodes", with a record for each node of the graph's first region. Its list "operators"
       names all that the node becomes in this graph's model, such as "Conv" or "com.example.Name". Its text
       "refusal" is empty, or says why the node cannot be written. */
    bp_code (*describe)(const bp_flat_graph* graph, const bp_record_writer* result, const bp_sink* error);
} bp_onnx_table;

#ifdef __cplusplus
}
#endif

#endif
