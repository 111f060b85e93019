find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)

# Version 1's programs and plugins, as they were built then ("frozen") and as they would be now ("today").
foreach(headers frozen today)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${headers})
    foreach(language c cpp)
        set(program v1_program_${language}_${headers})
        set(plugin v1_plugin_${language}_${headers})
        add_executable(${program} v1/program.${language})
        target_link_libraries(${program} PRIVATE Backplane::backplane)
        set_target_properties(${program} PROPERTIES OUTPUT_NAME program_${language} RUNTIME_OUTPUT_DIRECTORY ${folder})
        backplane_add_plugin(${plugin} NAME v1_${language} VERSION 1.0.0 OUTPUT_DIRECTORY ${folder}
            SOURCES v1/plugin.${language})
        if(headers STREQUAL frozen)
            target_include_directories(${program} BEFORE PRIVATE v1/include)
            target_include_directories(${plugin} BEFORE PRIVATE v1/include)
        endif()
    endforeach()
endforeach()

add_test(NAME "compatibility: version 1" COMMAND Python3::Interpreter -m unittest --verbose test_version_1
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties("compatibility: version 1" PROPERTIES ENVIRONMENT "${command_test_environment}")
