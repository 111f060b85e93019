backplane_add_library(backplane_passes
    SOURCES code_arithmetic.cpp custom_nodes.cpp custom_operator.cpp decompose.cpp excerpt.cpp
            folding_builder.cpp node_identity.cpp passes.cpp peepholes.cpp rebuild.cpp recognize.cpp
            shape_folding.cpp storage_types.cpp
    PRIVATE backplane_interpreter backplane_support)
