# Writes plugin_template.hpp, which holds what `backplane new-plugin` knows of this tree.

set(files "")
foreach(name CMakeLists.txt README.md kernels.cpp kernels.hpp plugin.cpp pyproject.toml)
    set(file ${PROJECT_SOURCE_DIR}/plugins/template/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(APPEND files "    TemplateFile{\"${name}\", R\"template(${text})template\"},\n")
endforeach()

set(built_in_names "\"reference\"")
get_directory_property(folders DIRECTORY ${PROJECT_SOURCE_DIR}/providers SUBDIRECTORIES)
foreach(folder IN LISTS folders)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_property(name TARGET ${target} PROPERTY BACKPLANE_NAME)
        if(name)
            string(APPEND built_in_names ", \"${name}\"")
        endif()
    endforeach()
endforeach()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
           OUTPUT_VARIABLE from_bin_to_prefix)

configure_file(plugin_template.hpp.in generated/plugin_template.hpp @ONLY)
set_property(SOURCE new_plugin.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
