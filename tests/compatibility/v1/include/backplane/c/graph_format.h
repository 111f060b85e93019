/* The flat form of a graph: one contiguous, pointer-free, little-endian blob, which can be saved.
 *
 * A header is followed by a table of sections, each an array of entries. Later versions may add
 * sections and append fields to entries, so step by `stride`, as the helpers below do. Entries refer
 * to each other by index into the whole section. Unused bytes are zero.
 *
 * The helpers check nothing: the host's graphs are well formed. To read a blob from elsewhere, use
 * <backplane/graph/flat_reader.hpp>. */
#ifndef BACKPLANE_C_GRAPH_FORMAT_H
#define BACKPLANE_C_GRAPH_FORMAT_H

#include <assert.h>
#include <string.h>

#include <backplane/c/common.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Backplane needs a little-endian host"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define BP_FLAT_MAGIC UINT32_C(0x46475042) /* "BPGF" */
#define BP_FLAT_VERSION UINT32_C(1)        /* Changes only if older readers would misread a blob. */
#define BP_FLAT_NONE UINT32_MAX            /* An index that is absent. */

/* A counted handle on the immutable bytes of a constant. To keep it after the call that lent it, copy
 * the struct and call `retain`. Any thread may call its entries; none is null. */
typedef struct bp_weight {
    const void* data; /* May be unaligned. */
    uint64_t size;
    void* owner;
    void (*retain)(void* owner);
    void (*release)(void* owner);
    /* Says that the caller has its own copy. Mapped pages go back to the system, and stay readable. */
    void (*release_pages)(void* owner);
} bp_weight;

/* A blob and the weights that travel beside it, lent for one call. */
typedef struct bp_flat_graph {
    size_t struct_size;
    const void* data; /* Aligned to 8 bytes. */
    size_t size;
    const bp_weight* weights;
    size_t weight_count;
} bp_flat_graph;

typedef struct bp_flat_header {
    uint32_t magic;
    uint32_t version;
    uint32_t size;          /* Of the whole blob. */
    uint32_t section_count; /* That many `bp_flat_section` follow. */
} bp_flat_header;

typedef struct bp_flat_section {
    uint32_t offset; /* From the start of the blob; a multiple of 8. */
    uint32_t count;
    uint32_t stride;
} bp_flat_section;

enum {
    BP_SECTION_TEXT = 0,          /* char. A string is a range of it, and a zero follows each. */
    BP_SECTION_INDICES = 1,       /* uint32_t: lists of values and of expressions. */
    BP_SECTION_INTEGERS = 2,      /* int64_t */
    BP_SECTION_REALS = 3,         /* double */
    BP_SECTION_SYMBOLS = 4,       /* bp_flat_range: names, sorted. Kernels get values in this order. */
    BP_SECTION_EXPRESSIONS = 5,   /* bp_flat_expression; operands come before their users. */
    BP_SECTION_WEIGHT_SIZES = 6,  /* uint64_t: one for each of `bp_flat_graph.weights`. */
    BP_SECTION_QUANTIZATIONS = 7, /* bp_flat_quantization */
    BP_SECTION_VALUES = 8,        /* bp_flat_value */
    BP_SECTION_ATTRIBUTES = 9,    /* bp_flat_attribute */
    BP_SECTION_ORIGINS = 10,      /* bp_flat_origin */
    BP_SECTION_NODES = 11,        /* bp_flat_node */
    BP_SECTION_REGIONS = 12,      /* bp_flat_region; the first is the graph itself. */
    BP_SECTION_COUNT = 13
};

/* Consecutive entries of a section. */
typedef struct bp_flat_range {
    uint32_t first;
    uint32_t count;
} bp_flat_range;

enum {
    BP_EXPRESSION_CONSTANT = 0,
    BP_EXPRESSION_SYMBOL = 1,
    BP_EXPRESSION_ADD = 2,
    BP_EXPRESSION_MUL = 3,
    BP_EXPRESSION_FLOOR_DIV = 4, /* Rounds down; a divisor of zero gives zero. */
    BP_EXPRESSION_MIN = 5,
    BP_EXPRESSION_MAX = 6
};

typedef struct bp_flat_expression {
    int64_t value; /* The constant, or the symbol's index. */
    uint32_t kind;
    uint32_t left;
    uint32_t right;
    uint32_t unused;
} bp_flat_expression;

/* An integer tensor that stands for `(stored - zero_point) * scale`. */
typedef struct bp_flat_quantization {
    int64_t axis;         /* -1: one scale for the whole tensor. */
    int64_t block_size;   /* 0: one scale per position along `axis`. */
    uint32_t scales;      /* A weight of f32. */
    uint32_t zero_points; /* A weight of the tensor's own type, or BP_FLAT_NONE for zero. */
} bp_flat_quantization;

typedef struct bp_flat_value {
    bp_data_type element;
    uint32_t quantization; /* Or BP_FLAT_NONE. */
    bp_flat_range shape;   /* Indices of expressions. */
    bp_flat_range name;    /* Text; may be empty. */
} bp_flat_value;

enum {
    BP_FLAT_ATTRIBUTE_INTEGER = 0,  /* One of the integers. */
    BP_FLAT_ATTRIBUTE_REAL = 1,     /* One of the reals. */
    BP_FLAT_ATTRIBUTE_TEXT = 2,     /* Text. */
    BP_FLAT_ATTRIBUTE_INTEGERS = 3, /* Integers. */
    BP_FLAT_ATTRIBUTE_REALS = 4,    /* Reals. */
    BP_FLAT_ATTRIBUTE_DIMS = 5      /* Indices of expressions. */
};

typedef struct bp_flat_attribute {
    bp_flat_range name;
    bp_flat_range items;
    uint32_t kind;
} bp_flat_attribute;

/* A node of the user's model. */
typedef struct bp_flat_origin {
    bp_flat_range name;
    bp_flat_range operation;
} bp_flat_origin;

typedef struct bp_flat_node {
    bp_flat_range operation; /* Text: a name from the table of operations, or any other. */
    bp_flat_range inputs;    /* Indices of values. */
    bp_flat_range outputs;   /* Indices of values. */
    bp_flat_range attributes;
    bp_flat_range origins;
    bp_flat_range regions; /* Bodies of control flow. Each has one owner, in an earlier region. */
    uint32_t weight;       /* The elements of a `constant`, or BP_FLAT_NONE. */
} bp_flat_node;

/* Regions share symbols but no values. The first one's values and nodes start at index 0. */
typedef struct bp_flat_region {
    bp_flat_range values;
    bp_flat_range nodes;        /* Each comes after those that it reads. */
    bp_flat_range inputs;       /* Indices of values. */
    bp_flat_range outputs;      /* Indices of values. */
    bp_flat_range requirements; /* Indices of expressions that the host has checked are not negative. */
} bp_flat_region;

static_assert(sizeof(bp_flat_header) == 16 && sizeof(bp_flat_section) == 12 && sizeof(bp_flat_range) == 8 &&
                  sizeof(bp_flat_expression) == 24 && sizeof(bp_flat_quantization) == 24 &&
                  sizeof(bp_flat_value) == 24 && sizeof(bp_flat_attribute) == 20 &&
                  sizeof(bp_flat_origin) == 16 && sizeof(bp_flat_node) == 52 && sizeof(bp_flat_region) == 40,
              "the entries must have no padding");

static inline const bp_flat_section* bp_flat_section_at(const bp_flat_graph* graph, uint32_t section) {
    return (const bp_flat_section*)((const bp_flat_header*)graph->data + 1) + section;
}

static inline const void* bp_flat_entry(const bp_flat_graph* graph, uint32_t section, uint32_t index) {
    const bp_flat_section* entries = bp_flat_section_at(graph, section);
    return (const char*)graph->data + entries->offset + (size_t)index * entries->stride;
}

static inline const char* bp_flat_text(const bp_flat_graph* graph, bp_flat_range text) {
    return (const char*)bp_flat_entry(graph, BP_SECTION_TEXT, text.first);
}

/* One item of a list of indices, such as a node's inputs or a value's shape. */
static inline uint32_t bp_flat_index(const bp_flat_graph* graph, bp_flat_range list, uint32_t position) {
    return *(const uint32_t*)bp_flat_entry(graph, BP_SECTION_INDICES, list.first + position);
}

static inline const bp_flat_region* bp_flat_root(const bp_flat_graph* graph) {
    return (const bp_flat_region*)bp_flat_entry(graph, BP_SECTION_REGIONS, 0);
}

static inline const bp_flat_node* bp_flat_node_at(const bp_flat_graph* graph, uint32_t index) {
    return (const bp_flat_node*)bp_flat_entry(graph, BP_SECTION_NODES, index);
}

static inline const bp_flat_value* bp_flat_value_at(const bp_flat_graph* graph, uint32_t index) {
    return (const bp_flat_value*)bp_flat_entry(graph, BP_SECTION_VALUES, index);
}

/* Null if the node has no such attribute. */
static inline const bp_flat_attribute* bp_flat_find_attribute(const bp_flat_graph* graph,
                                                              const bp_flat_node* node, const char* name) {
    for (uint32_t i = 0; i < node->attributes.count; ++i) {
        const bp_flat_attribute* attribute =
            (const bp_flat_attribute*)bp_flat_entry(graph, BP_SECTION_ATTRIBUTES, node->attributes.first + i);
        if (strcmp(bp_flat_text(graph, attribute->name), name) == 0) return attribute;
    }
    return NULL;
}

/* The value of an expression, given those of the symbols. Arithmetic wraps. */
static inline int64_t bp_flat_evaluate(const bp_flat_graph* graph, uint32_t index, const int64_t* symbols) {
    const bp_flat_expression* expression =
        (const bp_flat_expression*)bp_flat_entry(graph, BP_SECTION_EXPRESSIONS, index);
    if (expression->kind == BP_EXPRESSION_CONSTANT) return expression->value;
    if (expression->kind == BP_EXPRESSION_SYMBOL) return symbols[expression->value];
    const int64_t left = bp_flat_evaluate(graph, expression->left, symbols);
    const int64_t right = bp_flat_evaluate(graph, expression->right, symbols);
    switch (expression->kind) {
        case BP_EXPRESSION_ADD: return (int64_t)((uint64_t)left + (uint64_t)right);
        case BP_EXPRESSION_MUL: return (int64_t)((uint64_t)left * (uint64_t)right);
        case BP_EXPRESSION_MIN: return left < right ? left : right;
        case BP_EXPRESSION_MAX: return left > right ? left : right;
        default:
            if (right == 0 || right == -1) return (int64_t)((uint64_t)left * (uint64_t)right);
            return left / right - (left % right != 0 && (left < 0) != (right < 0));
    }
}

#ifdef __cplusplus
}
#endif

#endif
