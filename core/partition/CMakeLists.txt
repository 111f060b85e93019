backplane_add_library(backplane_partition
    SOURCES assignment.cpp islands.cpp partition.cpp subgraphs.cpp
    PRIVATE backplane_passes)
