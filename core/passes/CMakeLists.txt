backplane_add_library(backplane_passes
    SOURCES decompose.cpp folding_builder.cpp node_identity.cpp passes.cpp peepholes.cpp rebuild.cpp
            recognize.cpp shape_folding.cpp
    PRIVATE backplane_interpreter)
