include_guard(GLOBAL)

function(_backplane_json_string variable text)
    string(REPLACE "\\" "\\\\" text "${text}")
    string(REPLACE "\"" "\\\"" text "${text}")
    string(REPLACE "\n" "\\n" text "${text}")
    string(REPLACE "\t" "\\t" text "${text}")
    set(${variable} "\"${text}\"" PARENT_SCOPE)
endfunction()

# Links the C++ runtime into a library or a program. A sanitizer has to intercept the shared one instead, and
# leaves its own symbols to the program.
function(_backplane_link_self_contained target)
    target_link_options(${target} PRIVATE LINKER:--gc-sections)
    if(NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize=")
        target_link_options(${target} PRIVATE
            $<$<LINK_LANGUAGE:CXX>:-static-libstdc++> -static-libgcc LINKER:--no-undefined)
    endif()
endfunction()

# backplane_add_plugin(target NAME name VERSION version [DESCRIPTION text] [OUTPUT_DIRECTORY folder]
#                      [NO_DEVICES] [SURVIVES_FORK] [EXPORTS] SOURCES file...)
#
# Builds backplane_NAME.so and its manifest backplane_NAME.json, by default in lib/backplane/plugins
# of the build tree. The library exports one symbol and carries its own C++ runtime, so it loads into
# any process. NO_DEVICES is for a plugin that only gives custom operators. SURVIVES_FORK is for one with
# no driver and no threads. EXPORTS is for one whose targets give files that run without Backplane.
# The target's BACKPLANE_MANIFEST property is the manifest's path.
function(backplane_add_plugin target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "NO_DEVICES;SURVIVES_FORK;EXPORTS" "NAME;VERSION;DESCRIPTION;OUTPUT_DIRECTORY" "SOURCES")
    if(NOT arg_NAME MATCHES "^[a-z][a-z0-9_]*$" OR arg_NAME STREQUAL "auto")
        message(FATAL_ERROR "${target}: NAME must be lower-case letters, digits and underscores, and not 'auto'")
    endif()
    if(NOT arg_VERSION MATCHES "^[0-9A-Za-z.+-]+$" OR NOT arg_SOURCES OR arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${target}: backplane_add_plugin needs NAME, VERSION (such as 1.0.0) and SOURCES")
    endif()
    if(NOT arg_OUTPUT_DIRECTORY)
        set(arg_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/backplane/plugins")
    endif()
    cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIRECTORY BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
    string(REGEX REPLACE "(.)/$" "\\1" arg_OUTPUT_DIRECTORY "${arg_OUTPUT_DIRECTORY}")
    set(manifest "${arg_OUTPUT_DIRECTORY}/backplane_${arg_NAME}.json")
    set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.exports")

    add_library(${target} MODULE ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE Backplane::headers)
    target_compile_definitions(${target} PRIVATE
        BACKPLANE_PLUGIN_NAME="${arg_NAME}" BACKPLANE_PLUGIN_VERSION="${arg_VERSION}")
    target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
    _backplane_link_self_contained(${target})
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
    # The generator expression stops multi-configuration generators from adding a folder of their own.
    set_target_properties(${target} PROPERTIES
        PREFIX "" OUTPUT_NAME backplane_${arg_NAME} LIBRARY_OUTPUT_DIRECTORY "$<1:${arg_OUTPUT_DIRECTORY}>"
        C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
        LINK_DEPENDS "${exports}" BACKPLANE_MANIFEST "${manifest}" BACKPLANE_NAME ${arg_NAME})

    file(CONFIGURE OUTPUT "${exports}" CONTENT "{ global: backplane_plugin_negotiate; local: *; };\n")
    _backplane_json_string(description "${arg_DESCRIPTION}")
    set(flags "")
    if(arg_NO_DEVICES)
        string(APPEND flags "\n  \"devices\": false,")
    endif()
    if(arg_SURVIVES_FORK)
        string(APPEND flags "\n  \"survives_fork\": true,")
    endif()
    if(arg_EXPORTS)
        string(APPEND flags "\n  \"exports\": true,")
    endif()
    file(CONFIGURE OUTPUT "${manifest}" @ONLY CONTENT [[
{
  "name": "@arg_NAME@",
  "version": "@arg_VERSION@",
  "description": @description@,@flags@
  "library": "backplane_@arg_NAME@@CMAKE_SHARED_MODULE_SUFFIX@"
}
]])
endfunction()

function(_backplane_manifest_of variable target)
    get_target_property(manifest ${target} BACKPLANE_MANIFEST)
    if(NOT manifest)
        message(FATAL_ERROR "${target} is not a plugin. Create it with backplane_add_plugin")
    endif()
    set(${variable} "${manifest}" PARENT_SCOPE)
endfunction()

# backplane_add_conformance_test(target [ARGUMENTS word...])
#
# Adds the test "conform: NAME word...", which runs `backplane conform` on the plugin with those further words.
function(backplane_add_conformance_test target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "ARGUMENTS")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${target}: put ARGUMENTS before the words for `backplane conform`")
    endif()
    _backplane_manifest_of(manifest ${target})
    get_target_property(name ${target} BACKPLANE_NAME)
    string(JOIN " " name ${name} ${arg_ARGUMENTS})
    add_test(NAME "conform: ${name}" COMMAND Backplane::command conform --plugin "${manifest}" ${arg_ARGUMENTS})
endfunction()

# backplane_install_plugin(target)
#
# Installs the plugin and its manifest in the folder that a Backplane under the same prefix searches.
function(backplane_install_plugin target)
    _backplane_manifest_of(manifest ${target})
    install(TARGETS ${target} LIBRARY DESTINATION "${Backplane_PLUGIN_FOLDER}")
    install(FILES "${manifest}" DESTINATION "${Backplane_PLUGIN_FOLDER}")
endfunction()
