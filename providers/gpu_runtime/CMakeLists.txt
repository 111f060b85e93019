backplane_add_library(backplane_gpu_runtime
    SOURCES
        discovery.cpp faults.cpp kernel.cpp kernel_image.cpp memory.cpp modules.cpp multiplier.cpp provider.cpp
        queue.cpp runtime_compiler.cpp stream.cpp vendor.cpp
    PUBLIC backplane_gpu_codegen backplane_provider_common
    PRIVATE fmt::fmt-header-only)
