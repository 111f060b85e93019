/* Checks that a device does what it claims. The rules of <backplane/backplane.h> apply. Records are named as
 * in <backplane/api/conformance_records.hpp>.
 *
 * The checks provoke faults, so a faulty plugin may crash or hang the process that it is loaded in. */
#ifndef BACKPLANE_CONFORMANCE_H
#define BACKPLANE_CONFORMANCE_H

#include <backplane/backplane.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes a `ConformanceSuite`: the checks, which are the same for every device. */
BP_API bp_code bp_conformance_suite(const bp_record_writer* writer, const bp_sink* error);

/* Writes the `Inventory` of one manifest, library or folder of plugins, and touches no other plugin. The
   runtime's deny list and isolation apply. */
BP_API bp_code bp_conformance_probe(const bp_runtime* runtime, const char* path,
                                    const bp_record_writer* writer, const bp_sink* error);

/* All zero is the default. */
typedef struct bp_conformance_options {
    size_t struct_size;
    const bp_compilation_options* compilation;
    uint64_t seed; /* Of the inputs. */
} bp_conformance_options;

/* Runs the check of that name and writes a `ConformanceOutcome`. A device that is wrong is an outcome, not a
   failure; an option that it does not have is BP_UNSUPPORTED. `options` may be null.
   The check starts the device and shuts it down, so nothing else of `runtime` should have opened it. */
BP_API bp_code bp_conformance_run(const bp_runtime* runtime, const char* device, const char* check,
                                  const bp_conformance_options* options, const bp_record_writer* writer,
                                  const bp_sink* error);

#ifdef __cplusplus
}
#endif

#endif
