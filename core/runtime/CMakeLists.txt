backplane_add_library(backplane_runtime
    SOURCES async_context.cpp buffers.cpp compiled_model.cpp context.cpp device.cpp device_options.cpp
            model.cpp plan.cpp processors.cpp program_compiler.cpp runtime.cpp schedule.cpp stage.cpp
            thread_pool.cpp
    PUBLIC backplane_import backplane_partition backplane_plugins backplane_support Threads::Threads
    PRIVATE backplane_interpreter backplane_passes)
