if(NOT BACKPLANE_ONNX_DIR)
    find_program(BACKPLANE_PYTHON NAMES python3 python REQUIRED DOC "A Python that has the onnx package")
    execute_process(
        COMMAND ${BACKPLANE_PYTHON} -c "import importlib.util as u; print(*u.find_spec('onnx').submodule_search_locations)"
        OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_path(BACKPLANE_ONNX_DIR onnx.proto HINTS ${onnx_package} PATH_SUFFIXES onnx REQUIRED
          DOC "The folder of onnx.proto, such as Python's onnx package")

# The schema of sequences and optionals builds on onnx-ml.proto, which is a superset of onnx.proto.
backplane_add_schema(backplane_onnx_schema onnx ${BACKPLANE_ONNX_DIR} onnx-ml onnx-data)

# For .npz files. Static for the same reason as upb.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(ZLIB REQUIRED)

backplane_add_library(backplane_import
    SOURCES
        external_data.cpp
        foreign_files.cpp
        growing_state.cpp
        inlined_size.cpp
        iteration_forms.cpp
        lower.cpp
        mapped_file.cpp
        node_order.cpp
        normalize.cpp
        npy.cpp
        npz.cpp
        onnx_reader.cpp
        onnx_types.cpp
        operator_lookup.cpp
        piece.cpp
        sparse_tensor.cpp
        tensor_file.cpp
        tensor_proto.cpp
        value_proto.cpp
        zip.cpp
        text_form/parser.cpp
        text_form/scanner.cpp
        text_form/types.cpp
        lowering/axes.cpp
        lowering/conversions.cpp
        lowering/custom_operators.cpp
        lowering/enclosure.cpp
        lowering/environment.cpp
        lowering/node_context.cpp
        lowering/repeat.cpp
        lowering/segments.cpp
        lowering/structured.cpp
        lowering/tensor.cpp
        lowering/unknown_elements.cpp
        operators/activations.cpp
        operators/arithmetic.cpp
        operators/attention.cpp
        operators/bag_loops.cpp
        operators/control_flow.cpp
        operators/convolutions.cpp
        operators/detection.cpp
        operators/einsum.cpp
        operators/fourier.cpp
        operators/gradients.cpp
        operators/graphs.cpp
        operators/group_query_attention.cpp
        operators/indexing.cpp
        operators/linear_algebra.cpp
        operators/linear_attention.cpp
        operators/logic.cpp
        operators/losses.cpp
        operators/matrices.cpp
        operators/microsoft_attention.cpp
        operators/microsoft_layers.cpp
        operators/microsoft_quantization.cpp
        operators/movement.cpp
        operators/ngrams.cpp
        operators/normalizations.cpp
        operators/operators.cpp
        operators/own_operations.cpp
        operators/pooling.cpp
        operators/preview.cpp
        operators/quantization.cpp
        operators/random.cpp
        operators/recurrent.cpp
        operators/reductions.cpp
        operators/regions.cpp
        operators/resize.cpp
        operators/sampling.cpp
        operators/scans.cpp
        operators/selections.cpp
        operators/sequences.cpp
        operators/shapes.cpp
        operators/signals.cpp
        operators/sources.cpp
        operators/window.cpp
    PUBLIC backplane_support
    PRIVATE backplane_onnx_schema backplane_passes ZLIB::ZLIB)
