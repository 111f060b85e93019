backplane_add_library(backplane_partition
    SOURCES assignment.cpp costs.cpp fusion_rules.cpp islands.cpp overflow.cpp partition.cpp subgraphs.cpp
    PRIVATE backplane_passes)
