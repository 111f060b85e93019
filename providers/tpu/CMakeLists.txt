include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

find_path(BACKPLANE_PJRT_INCLUDE_DIR pjrt_c_api.h PATH_SUFFIXES xla/pjrt/c REQUIRED
          DOC "The folder of pjrt_c_api.h, such as that of PyPI's xla-cpu-pjrt")

backplane_add_schema(backplane_xla_schema tpu ${CMAKE_CURRENT_SOURCE_DIR} xla)

backplane_add_library(backplane_tpu_provider
    SOURCES
        batch.cpp client.cpp compile_options.cpp description.cpp discovery.cpp executable.cpp kernel.cpp
        library.cpp memory.cpp options.cpp pjrt.cpp program.cpp provider.cpp tiling.cpp
        stablehlo/graph_lowering.cpp stablehlo/indexing.cpp stablehlo/layers.cpp stablehlo/module.cpp
        stablehlo/pointwise.cpp stablehlo/products.cpp stablehlo/reductions.cpp stablehlo/writer.cpp
    PUBLIC backplane_codegen backplane_provider_common
    PRIVATE backplane_xla_schema fmt::fmt-header-only)
target_include_directories(backplane_tpu_provider SYSTEM PUBLIC ${BACKPLANE_PJRT_INCLUDE_DIR})

backplane_add_plugin(backplane_tpu NAME tpu VERSION ${PROJECT_VERSION}
    DESCRIPTION "Compiles models with XLA, for TPUs and any other device that has a PJRT library" SOURCES plugin.cpp)
target_link_libraries(backplane_tpu PRIVATE backplane_tpu_provider)
