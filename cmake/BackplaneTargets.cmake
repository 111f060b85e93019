# Settings that every target of this tree shares.

include(${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an installation, so the library finds its plugins the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${BACKPLANE_WARNINGS_AS_ERRORS})

# GNU ld 2.40 silently mislinks static LLVM, and generated code then crashes.
if(NOT CMAKE_LINKER_TYPE)
    add_link_options(-fuse-ld=lld)
endif()

# Compiles what nearly all of a target's sources include, and the headers given, once. That halves the time of a
# sanitizer's build. Other builds do without, so that they show a missing include.
function(backplane_precompile_headers target)
    if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
        return()
    endif()
    foreach(header algorithm chrono filesystem functional memory mutex ranges unordered_map ${ARGN})
        target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
    endforeach()
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

# A static library of the current folder. Its headers are included as "FOLDER/name.hpp".
# Only the parent folder is on the include path, which keeps core and the providers apart.
function(backplane_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
    add_library(${name} STATIC ${arg_SOURCES})
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH parent)
    target_include_directories(${name} PUBLIC ${parent})
    target_link_libraries(${name} PUBLIC Backplane::headers ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
    backplane_precompile_headers(${name} backplane/graph/builder.hpp)
endfunction()
