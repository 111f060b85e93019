find_path(BACKPLANE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

backplane_add_library(backplane_codegen
    SOURCES
        access_map.cpp arithmetic.cpp cursor.cpp edge_order.cpp element_emitter.cpp footprint.cpp fusion.cpp
        halves.cpp indexing.cpp llvm_intrinsics.cpp llvm_printer.cpp loop_ir.cpp loop_order.cpp math.cpp
        ranking.cpp saved_program.cpp savings.cpp scatter_form.cpp segment_lowering.cpp subnormals.cpp
        users_names.cpp value_facts.cpp view_sinking.cpp whole_reductions.cpp wide_concats.cpp windows.cpp
        work.cpp
        elementary/division.cpp elementary/exponentials.cpp elementary/trigonometry.cpp
        cpu/contraction_schedule.cpp cpu/direct_convolution.cpp cpu/encoded_panels.cpp cpu/loop_schedule.cpp
        cpu/matrix_sums.cpp cpu/narrow_products.cpp
        cpu/panel_source.cpp cpu/pipelines.cpp cpu/product_builder.cpp cpu/program.cpp cpu/schedule.cpp
        cpu/serial_schedule.cpp cpu/tile_choice.cpp cpu/tile_sums.cpp cpu/tiling.cpp cpu/transform_schedule.cpp
        cpu/winograd.cpp
    PRIVATE fmt::fmt-header-only)
target_include_directories(backplane_codegen SYSTEM PRIVATE ${BACKPLANE_XXHASH_INCLUDE_DIR})

backplane_add_library(backplane_gpu_codegen
    SOURCES
        gpu/attention_schedule.cpp gpu/c_printer.cpp gpu/cleanup.cpp gpu/cuda_cpp.cpp gpu/glsl.cpp
        gpu/fixed_tensors.cpp gpu/launch_plan.cpp gpu/library_products.cpp gpu/matrix_units.cpp gpu/matrix_view.cpp
        gpu/opencl_c.cpp gpu/report.cpp gpu/saved_program.cpp
        gpu/long_rows.cpp gpu/loop_schedule.cpp gpu/product_schedule.cpp gpu/products.cpp gpu/program.cpp
        gpu/scan_schedule.cpp gpu/sort_schedule.cpp gpu/support.cpp gpu/team.cpp gpu/tiles.cpp gpu/workbench.cpp
    PUBLIC backplane_codegen
    PRIVATE fmt::fmt-header-only)
