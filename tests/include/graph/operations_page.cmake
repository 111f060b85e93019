# Compares PAGE with what GENERATOR prints or, with UPDATE, rewrites it.

execute_process(COMMAND ${GENERATOR} OUTPUT_VARIABLE generated COMMAND_ERROR_IS_FATAL ANY)
if(UPDATE)
    file(WRITE ${PAGE} "${generated}")
endif()
file(READ ${PAGE} committed)
if(NOT committed STREQUAL generated)
    message(FATAL_ERROR "${PAGE} does not match the table of operations. Regenerate it with\n"
                        "  cmake --build ${BUILD_FOLDER} --target update_operations_page")
endif()
