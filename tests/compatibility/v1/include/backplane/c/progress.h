/* How a provider tells the user of a slow compilation that it is getting on. */
#ifndef BACKPLANE_C_PROGRESS_H
#define BACKPLANE_C_PROGRESS_H

#include <backplane/c/common.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only the thread that it was lent to may call it. */
typedef struct bp_progress {
    size_t struct_size;
    void* context;
    /* `done` of the `total` parts of `stage` have ended. A total of 0 means that it is not known. */
    void (*report)(void* context, const char* stage, size_t done, size_t total);
} bp_progress;

#ifdef __cplusplus
}
#endif

#endif
