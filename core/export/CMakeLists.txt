backplane_add_library(backplane_export
    SOURCES control_flow.cpp emitter.cpp extension.cpp indexing.cpp movement.cpp pointwise.cpp reductions.cpp
            serialize.cpp sizes.cpp translation.cpp windows.cpp
    PRIVATE backplane_import backplane_onnx_schema backplane_passes)
