find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
set(examples ${CMAKE_CURRENT_BINARY_DIR}/examples)
# Written when configuring, so that the build's first look at a source's includes sees them as they are.
execute_process(COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/examples.py ${examples}
                COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS examples.py ${pages})

backplane_add_tests(docs NEEDS_DRIVER
    SOURCES embedding_test.cpp sdk_test.cpp
    LIBRARIES Backplane::backplane backplane_export backplane_stand_ins)
target_include_directories(docs_tests SYSTEM PRIVATE ${examples})

add_test(NAME "docs: commands and files" COMMAND Python3::Interpreter -m unittest --verbose test_commands
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties("docs: commands and files" PROPERTIES ENVIRONMENT "${command_test_environment}")
