/* Options that the embedding API takes and the plugin ABI passes on. */
#ifndef BACKPLANE_C_OPTIONS_H
#define BACKPLANE_C_OPTIONS_H

#include <backplane/c/common.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t bp_log_level;
enum { BP_LOG_DEBUG = 1, BP_LOG_INFO = 2, BP_LOG_WARNING = 3, BP_LOG_ERROR = 4, BP_LOG_OFF = 5 };

/* The arithmetic that a provider may use for float32 work. */
typedef int32_t bp_precision;
enum {
    BP_PRECISION_MODEL = 0,
    BP_PRECISION_TF32 = 1,
    BP_PRECISION_BF16 = 2,
    BP_PRECISION_FP16 = 3,
    BP_PRECISION_INT8 = 4
};

typedef struct bp_strings {
    const char* const* items;
    size_t count;
} bp_strings;

typedef struct bp_setting {
    const char* key;
    const char* value;
} bp_setting;

/* Start from `bp_default_compilation_options()`. Everything is borrowed for the call that takes it.
 * A provider that cannot honour an option fails to compile, and names the option. */
typedef struct bp_compilation_options {
    size_t struct_size;
    int32_t optimization_level; /* 0 to 3. */
    int32_t aggressive;         /* Allows arithmetic to be reordered further. */
    bp_precision precision;
    int32_t debug; /* Keeps generated code. */
    bp_strings flags;
    bp_strings defines;
    bp_strings include_paths;
    const bp_setting* provider_options;
    size_t provider_option_count;
    /* Has the host check every kernel that runs against `reference`. The run ends with BP_MISMATCH at the
       first difference. */
    int32_t verify;
    /* The largest difference, over a tensor's largest magnitude, that passes. 0: what suits the types. */
    double verify_tolerance;
    const char* verify_save_folder; /* Unless null or "", a difference is saved there as a case. */
} bp_compilation_options;

static inline bp_compilation_options bp_default_compilation_options(void) {
    const bp_compilation_options options = {sizeof(bp_compilation_options),
                                            2,
                                            0,
                                            BP_PRECISION_MODEL,
                                            0,
                                            {NULL, 0},
                                            {NULL, 0},
                                            {NULL, 0},
                                            NULL,
                                            0,
                                            0,
                                            0,
                                            NULL};
    return options;
}

#ifdef __cplusplus
}
#endif

#endif
