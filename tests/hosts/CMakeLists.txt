# Backplane in ONNX Runtime, Python, PyTorch and Dask. tools/test links their environment to build/hosts.
set(environment TEST_BUILD_FOLDER=${PROJECT_BINARY_DIR} PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(TRANSFORM modules REPLACE "^test_(.*)[.]py$" "\\1" OUTPUT_VARIABLE subjects)
foreach(subject IN LISTS subjects)
    add_test(NAME "hosts: ${subject}" WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python -m unittest --verbose test_${subject})
    set_tests_properties("hosts: ${subject}" PROPERTIES ENVIRONMENT "${environment}")
endforeach()
