find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Writes the cases, in the layout of ONNX's test data, into <build>/tests/cases.
add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/tests/cases.stamp
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_LIST_DIR}/make_cases.py ${PROJECT_BINARY_DIR}/tests/cases
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_LIST_DIR}/make_files.py ${PROJECT_BINARY_DIR}/tests/samples
    COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/tests/cases.stamp
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/casekit.py ${CMAKE_CURRENT_LIST_DIR}/make_cases.py
            ${CMAKE_CURRENT_LIST_DIR}/make_files.py
    COMMENT "Writing the test cases"
    VERBATIM)
add_custom_target(test_cases DEPENDS ${PROJECT_BINARY_DIR}/tests/cases.stamp)
