# ONNX is parsed with upb, protobuf's small C runtime, linked statically: a shared protobuf can clash with
# another copy in the host process.
find_library(BACKPLANE_UPB_LIBRARY NAMES libupb.a REQUIRED)
find_path(BACKPLANE_UPB_INCLUDE_DIR upb/generated_code_support.h REQUIRED)
find_program(BACKPLANE_PROTOC protoc REQUIRED)
find_program(BACKPLANE_PROTOC_GEN_UPB protoc-gen-upb REQUIRED)
find_program(BACKPLANE_PROTOC_GEN_UPB_MINITABLE protoc-gen-upb_minitable REQUIRED)

if(NOT BACKPLANE_ONNX_DIR)
    find_program(BACKPLANE_PYTHON NAMES python3 python REQUIRED DOC "A Python that has the onnx package")
    execute_process(
        COMMAND ${BACKPLANE_PYTHON} -c "import importlib.util as u; print(*u.find_spec('onnx').submodule_search_locations)"
        OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_path(BACKPLANE_ONNX_DIR onnx.proto HINTS ${onnx_package} PATH_SUFFIXES onnx REQUIRED
          DOC "The folder of onnx.proto, such as Python's onnx package")

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
# The schema of sequences and optionals builds on onnx-ml.proto, which is a superset of onnx.proto.
set(tables ${generated}/onnx/onnx-ml.upb_minitable.c ${generated}/onnx/onnx-data.upb_minitable.c)
add_custom_command(
    OUTPUT ${tables} ${generated}/onnx/onnx-ml.upb.h ${generated}/onnx/onnx-ml.upb_minitable.h
           ${generated}/onnx/onnx-data.upb.h ${generated}/onnx/onnx-data.upb_minitable.h
    COMMAND ${BACKPLANE_PROTOC} --proto_path=onnx=${BACKPLANE_ONNX_DIR}
            --plugin=protoc-gen-upb=${BACKPLANE_PROTOC_GEN_UPB} --upb_out=${generated}
            --plugin=protoc-gen-upb_minitable=${BACKPLANE_PROTOC_GEN_UPB_MINITABLE}
            --upb_minitable_out=${generated} onnx/onnx-ml.proto onnx/onnx-data.proto
    DEPENDS ${BACKPLANE_ONNX_DIR}/onnx-ml.proto ${BACKPLANE_ONNX_DIR}/onnx-data.proto
            ${BACKPLANE_PROTOC_GEN_UPB} ${BACKPLANE_PROTOC_GEN_UPB_MINITABLE}
    COMMENT "Generating the ONNX parser"
    VERBATIM)

# An object is always linked, whereas an archive's member would come too early for libupb.a to find it.
add_library(backplane_utf8_range OBJECT utf8_range.cpp)

add_library(backplane_onnx_schema STATIC ${tables})
target_compile_options(backplane_onnx_schema PRIVATE -w)
target_include_directories(backplane_onnx_schema SYSTEM PUBLIC ${generated} ${BACKPLANE_UPB_INCLUDE_DIR})
target_link_libraries(backplane_onnx_schema
                      INTERFACE $<TARGET_OBJECTS:backplane_utf8_range> ${BACKPLANE_UPB_LIBRARY})
add_dependencies(backplane_onnx_schema backplane_utf8_range)

# For .npz files. Static for the same reason as upb.
set(ZLIB_USE_STATIC_LIBS ON)
find_package(ZLIB REQUIRED)

backplane_add_library(backplane_import
    SOURCES
        external_data.cpp
        foreign_files.cpp growing_state.cpp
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
    PRIVATE backplane_onnx_schema backplane_passes ZLIB::ZLIB)
