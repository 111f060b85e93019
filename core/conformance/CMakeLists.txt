# These only describe what to check. Inlining would make them large and slow to compile, and no faster.
# Clang would refuse its precompiled header at another level.
set(descriptions
    contraction_variants.cpp control_variants.cpp elementwise_variants.cpp indexing_variants.cpp
    movement_variants.cpp row_variants.cpp graphs.cpp
    claim_checks.cpp graph_checks.cpp lifecycle_checks.cpp memory_checks.cpp operation_checks.cpp
    operator_checks.cpp profiler_checks.cpp queue_checks.cpp serialization_checks.cpp thread_checks.cpp)
set_source_files_properties(${descriptions} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Os>)

backplane_add_library(backplane_conformance
    SOURCES check.cpp expected.cpp fill.cpp guarded_buffer.cpp launch.cpp offer.cpp rig.cpp tolerances.cpp
            trial.cpp variants.cpp workload.cpp ${descriptions}
    PRIVATE backplane_interpreter backplane_isolation backplane_partition backplane_passes backplane_verify
            Threads::Threads)
