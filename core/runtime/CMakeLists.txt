backplane_add_library(backplane_runtime
    SOURCES activation.cpp ahead_of_time.cpp async_context.cpp buckets.cpp buffers.cpp carried_state.cpp compiled_model.cpp
            context.cpp device.cpp device_choice.cpp device_options.cpp disclosure.cpp host_steps.cpp host_support.cpp
            itinerary.cpp kernel_compiler.cpp memory_budget.cpp model.cpp model_files.cpp node_groups.cpp
            operator_catalog.cpp plan.cpp processors.cpp program.cpp
            program_compiler.cpp program_series.cpp region_driver.cpp restrictions.cpp roof.cpp
            routine.cpp runtime.cpp schedule.cpp sequences.cpp stage.cpp standalone.cpp survey.cpp thread_pool.cpp
    PUBLIC backplane_cache backplane_import backplane_partition backplane_plugins backplane_profiler
           backplane_support Threads::Threads
    PRIVATE backplane_export backplane_interpreter backplane_isolation backplane_passes backplane_verify)
