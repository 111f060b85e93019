backplane_add_library(backplane_codegen
    SOURCES
        access_map.cpp arithmetic.cpp cursor.cpp element_emitter.cpp fusion.cpp halves.cpp indexing.cpp
        llvm_printer.cpp loop_ir.cpp loop_order.cpp math.cpp ranking.cpp savings.cpp wide_concats.cpp
        cpu/contraction_schedule.cpp cpu/loop_schedule.cpp cpu/program.cpp cpu/serial_schedule.cpp cpu/tiling.cpp
    PRIVATE fmt::fmt-header-only)
