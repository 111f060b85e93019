backplane_add_library(backplane_interpreter
    SOURCES contractions.cpp control.cpp interpretation.cpp interpreter.cpp movement.cpp pointwise.cpp
            reductions.cpp reference.cpp tensor.cpp)

# The oracle gives the same bits whether or not the processor can fuse a product into a sum.
target_compile_options(backplane_interpreter PRIVATE -ffp-contract=off)
