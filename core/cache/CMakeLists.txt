find_path(BACKPLANE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

backplane_add_library(backplane_cache
    SOURCES compiled_file.cpp digest.cpp disk_store.cpp kernel_cache.cpp kernel_key.cpp
    PUBLIC backplane_support
    PRIVATE backplane_import)
target_include_directories(backplane_cache SYSTEM PRIVATE ${BACKPLANE_XXHASH_INCLUDE_DIR})
