/* Types that the plugin ABI and the embedding API share. */
#ifndef BACKPLANE_C_COMMON_H
#define BACKPLANE_C_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Enumerations cross as fixed-width integers, so a value from a newer peer is never undefined. */

typedef int32_t bp_code;
enum {
    BP_OK = 0,
    BP_INVALID_ARGUMENT = 1,
    BP_NOT_FOUND = 2,
    BP_UNSUPPORTED = 3,
    BP_UNAVAILABLE = 4, /* A driver, library or device is missing. */
    BP_INCOMPATIBLE_VERSION = 5,
    BP_INVALID_MODEL = 6,
    BP_OUT_OF_MEMORY = 7,
    BP_COMPILE_FAILED = 8,
    BP_DEVICE_LOST = 9,
    BP_CANCELLED = 10,
    BP_IO_FAILED = 11,
    BP_INTERNAL = 12,
    BP_MISMATCH = 13, /* With the option `verify`: a device's result differs from the reference. */
    BP_TIMED_OUT = 14 /* A run took longer than its context allows. */
};

/* Numbered as in ONNX's TensorProto. A bool is one byte, 0 or 1. */
typedef int32_t bp_data_type;
enum {
    BP_F32 = 1,
    BP_U8 = 2,
    BP_I8 = 3,
    BP_U16 = 4,
    BP_I16 = 5,
    BP_I32 = 6,
    BP_I64 = 7,
    BP_BOOL = 9,
    BP_F16 = 10,
    BP_F64 = 11,
    BP_U32 = 12,
    BP_U64 = 13,
    BP_BF16 = 16,
    /* These only store numbers: models take, give and hold them, and compute in the types above. Those
       narrower than a byte are packed, the first element in the lowest bits, with zeros at the very end. */
    BP_F8E4M3FN = 17,
    BP_F8E4M3FNUZ = 18,
    BP_F8E5M2 = 19,
    BP_F8E5M2FNUZ = 20,
    BP_U4 = 21,
    BP_I4 = 22,
    BP_F4E2M1 = 23,
    BP_F8E8M0 = 24,
    BP_U2 = 25,
    BP_I2 = 26
};

typedef int32_t bp_memory_space;
enum {
    BP_MEMORY_HOST = 0,   /* Ordinary memory: the handle is its address. */
    BP_MEMORY_DEVICE = 1, /* Only the owning provider can interpret the handle. */
    BP_MEMORY_SHARED = 2  /* The provider's, but the handle is an address that the host can use too. */
};

/* A range of an allocation. Passed in arrays, so its layout is fixed and it has no size field. */
typedef struct bp_buffer {
    void* handle;
    uint64_t offset;
    uint64_t size;
    uint64_t alignment; /* Of the range's first byte. */
    uint32_t device;    /* The owning device's index within its plugin. */
    bp_memory_space space;
} bp_buffer;

typedef void (*bp_task)(void* argument, size_t index);

/* Threads lent by the host. Any thread may call `parallel_for`, also from inside a task. */
typedef struct bp_executor {
    size_t struct_size;
    void* context;
    size_t threads; /* At least 1; includes the calling thread. */
    /* Calls `task` once for each index below `count` and returns when all are done. Tasks may run
       one after another, so none may wait for another. */
    void (*parallel_for)(void* context, size_t count, bp_task task, void* argument);
} bp_executor;

/* Polled by long work, from any thread. Work that stops early returns BP_CANCELLED. */
typedef struct bp_cancellation {
    size_t struct_size;
    void* context;
    int32_t (*is_requested)(void* context);
} bp_cancellation;

#ifdef __cplusplus
}
#endif

#endif
