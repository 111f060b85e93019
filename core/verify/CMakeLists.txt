backplane_add_library(backplane_verify
    SOURCES device_run.cpp distance.cpp fault_report.cpp fault_search.cpp fragment.cpp onnx_writer.cpp
            rounding.cpp saved_case.cpp verifier.cpp
    PRIVATE backplane_export backplane_import backplane_interpreter backplane_onnx_schema backplane_passes)
set_source_files_properties(saved_case.cpp PROPERTIES COMPILE_DEFINITIONS BACKPLANE_VERSION="${PROJECT_VERSION}")
