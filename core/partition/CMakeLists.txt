backplane_add_library(backplane_partition
    SOURCES assignment.cpp fusion_rules.cpp islands.cpp partition.cpp subgraphs.cpp
    PRIVATE backplane_passes)
