/* How text, bytes and descriptive records cross a C boundary.
 *
 * The caller lends callbacks and the callee pushes data through them, so no allocator crosses. They
 * are valid during that call, for one thread at a time, never fail, and copy what they are given. */
#ifndef BACKPLANE_C_RECORD_H
#define BACKPLANE_C_RECORD_H

#include <string.h>

#include <backplane/c/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Receives a message (UTF-8, without a terminator) or bytes, in any number of pieces. */
typedef struct bp_sink {
    size_t struct_size;
    void* context;
    void (*write)(void* context, const void* data, size_t size);
} bp_sink;

typedef int32_t bp_container;
enum { BP_RECORD = 0, BP_LIST = 1 };

/* Receives the fields of one record, as in a JSON object. `key` is null for the items of a list.
 * A figure that is not known is left out, and readers ignore keys that they do not know. */
typedef struct bp_record_writer {
    size_t struct_size;
    void* context;
    void (*text)(void* context, const char* key, const char* text, size_t size);
    void (*integer)(void* context, const char* key, int64_t value);
    void (*real)(void* context, const char* key, double value);
    void (*flag)(void* context, const char* key, int32_t value);
    /* What follows goes into a nested record or list, until the matching `close`. */
    void (*open)(void* context, const char* key, bp_container container);
    void (*close)(void* context);
} bp_record_writer;

static inline void bp_write_text(const bp_record_writer* writer, const char* key, const char* text) {
    writer->text(writer->context, key, text, strlen(text));
}

/* Ends a failing call: `return bp_fail(error, BP_UNSUPPORTED, "why");`. `error` may be null. */
static inline bp_code bp_fail(const bp_sink* error, bp_code code, const char* message) {
    if (error) error->write(error->context, message, strlen(message));
    return code;
}

#ifdef __cplusplus
}
#endif

#endif
