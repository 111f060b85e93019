find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)

add_executable(backplane_cli
    command_line.cpp main.cpp options_file.cpp shared_options.cpp

    bench.cpp cache.cpp check.cpp compile.cpp conform.cpp devices.cpp doctor.cpp explain.cpp new_plugin.cpp
    profile.cpp run.cpp verify.cpp

    conform_junit.cpp conform_replay.cpp conform_report.cpp conform_runner.cpp conform_tables.cpp
    conform_worker.cpp devices_measure.cpp devices_watch.cpp explain_copies.cpp profile_report.cpp

    caller.cpp cases.cpp conversion.cpp input_files.cpp inputs.cpp interruption.cpp json.cpp kernel_table.cpp
    progress.cpp sensor_text.cpp session.cpp shell.cpp tensors.cpp terminal.cpp text_file.cpp values.cpp)
target_link_libraries(backplane_cli PRIVATE
    Backplane::backplane CLI11::CLI11 indicators::indicators fmt::fmt-header-only nlohmann_json::nlohmann_json
    Threads::Threads)
_backplane_link_self_contained(backplane_cli)
backplane_precompile_headers(backplane_cli backplane/backplane.hpp)

include(PluginTemplate.cmake)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE from_bin_to_lib)
set_target_properties(backplane_cli PROPERTIES
    OUTPUT_NAME backplane EXPORT_NAME command
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/${from_bin_to_lib}")
add_executable(Backplane::command ALIAS backplane_cli)

# The model that tools/run shows. Making it needs the onnx package, so it is built only on request.
find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
    set(demo ${PROJECT_BINARY_DIR}/demo)
    set(script ${PROJECT_SOURCE_DIR}/tools/demo/make_model.py)
    add_custom_command(OUTPUT ${demo}/model.onnx ${demo}/image.pb DEPENDS ${script}
        COMMAND Python3::Interpreter ${script} ${demo} VERBATIM)
    add_custom_target(backplane_demo_model DEPENDS ${demo}/model.onnx)
endif()
