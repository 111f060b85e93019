# The tests need the onnx and numpy packages.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

set(environment
    TEST_COMMAND=$<TARGET_FILE:backplane_cli> TEST_BUILD_FOLDER=${PROJECT_BINARY_DIR}
    TEST_CMAKE=${CMAKE_COMMAND} TEST_READELF=${CMAKE_READELF} TEST_CXX_FLAGS=${CMAKE_CXX_FLAGS} PYTHONDONTWRITEBYTECODE=1
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/demo:${CMAKE_CURRENT_SOURCE_DIR}
    # For the project that is built on an installation.
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR})
set(command_test_environment ${environment} PARENT_SCOPE)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(TRANSFORM modules REPLACE "^test_(.*)[.]py$" "\\1" OUTPUT_VARIABLE subjects)
foreach(subject IN LISTS large_models subjects tensor_files text_form values)
    add_test(NAME "tools: ${subject}" COMMAND Python3::Interpreter -m unittest --verbose test_${subject}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties("tools: ${subject}" PROPERTIES ENVIRONMENT "${environment}")
endforeach()

foreach(subject graphs quantization random_graphs selections special_values window_edges)
    add_test(NAME "vulkan: ${subject}" COMMAND Python3::Interpreter -m unittest --verbose test_${subject}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties("vulkan: ${subject}" PROPERTIES ENVIRONMENT "${environment};TEST_DEVICE=vulkan")
endforeach()

foreach(subject graphs random_graphs special_values)
    add_test(NAME "wasm: ${subject}" COMMAND Python3::Interpreter -m unittest --verbose test_${subject}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties("wasm: ${subject}" PROPERTIES ENVIRONMENT "${environment};TEST_DEVICE=wasm")
endforeach()

foreach(device reference cpu sim isolated_sim vulkan_4 vulkan_8 vulkan_16 bare_vulkan cuda hip level_zero tpu wasm)
    add_test(NAME "conform: ${device}" COMMAND Python3::Interpreter -m unittest whole_conformance.Devices.test_${device}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties("conform: ${device}" PROPERTIES ENVIRONMENT "${environment}")
endforeach()

foreach(subject bad_input cache control_flow isolation malformed_nodes run several_devices struct_sizes tensor_files
        text_form timeout values verify)
    set_tests_properties("tools: ${subject}" PROPERTIES LABELS sanitized)
endforeach()
set_tests_properties("conform: reference" PROPERTIES LABELS sanitized)
add_dependencies(sanitized_tests backplane_stand_ins stand_in_failing_disk stand_in_flawed stand_in_oldest_plugin
    stand_in_newer_host stand_in_older_host stand_in_newer_operators)
