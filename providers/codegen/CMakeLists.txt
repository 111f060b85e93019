backplane_add_library(backplane_codegen
    SOURCES
        access_map.cpp arithmetic.cpp cursor.cpp edge_order.cpp element_emitter.cpp fusion.cpp halves.cpp
        indexing.cpp llvm_intrinsics.cpp llvm_printer.cpp loop_ir.cpp loop_order.cpp math.cpp ranking.cpp
        savings.cpp scatter_form.cpp segment_lowering.cpp value_facts.cpp view_sinking.cpp whole_reductions.cpp wide_concats.cpp work.cpp
        cpu/contraction_schedule.cpp cpu/direct_convolution.cpp cpu/encoded_panels.cpp cpu/loop_schedule.cpp
        cpu/matrix_sums.cpp cpu/narrow_products.cpp
        cpu/panel_source.cpp cpu/pipelines.cpp cpu/product_builder.cpp cpu/program.cpp cpu/schedule.cpp
        cpu/serial_schedule.cpp cpu/tile_choice.cpp cpu/tile_sums.cpp cpu/tiling.cpp cpu/transform_schedule.cpp
        cpu/winograd.cpp
    PRIVATE fmt::fmt-header-only)
