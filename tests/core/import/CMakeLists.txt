include(${PROJECT_SOURCE_DIR}/tests/cases/cases.cmake)

backplane_add_tests(import
    SOURCES lowering_test.cpp manual_test.cpp reading_test.cpp
    LIBRARIES backplane_import backplane_test_running)
target_compile_definitions(import_tests PRIVATE
    SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(import_tests test_cases)
