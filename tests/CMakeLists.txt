find_package(Catch2 3 CONFIG REQUIRED)
include(Catch)

# Test code gains nothing from optimisation, and compiles several times faster without it.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# What the sanitizers' presets build. The tests that they run have the label "sanitized".
add_custom_target(sanitized_tests)
add_dependencies(sanitized_tests backplane_cli backplane_cpu backplane_exact)

# A Catch2 program whose test cases ctest lists one by one, as "NAME: behaviour". It runs under the sanitizers
# too, unless it NEEDS_DRIVER.
function(backplane_add_tests name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "NEEDS_DRIVER" "" "SOURCES;LIBRARIES")
    add_executable(${name}_tests ${arg_SOURCES})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_tests PRIVATE Backplane::headers Catch2::Catch2WithMain ${arg_LIBRARIES})
    backplane_precompile_headers(${name}_tests catch2/catch_test_macros.hpp backplane/error.hpp)
    set(properties ENVIRONMENT BACKPLANE_CACHE_LIMIT_MB=0)
    if(NOT arg_NEEDS_DRIVER)
        add_dependencies(sanitized_tests ${name}_tests)
        list(APPEND properties LABELS sanitized)
    endif()
    catch_discover_tests(${name}_tests TEST_PREFIX "${name}: " DISCOVERY_MODE PRE_TEST PROPERTIES ${properties})
endfunction()

foreach(folder stand_ins include/graph include/sdk core/interpreter core/passes core/import core/plugins
        core/isolation core/partition core/conformance core/profiler core/runtime core/api endurance fuzz providers
        plugins tools hosts benchmark compatibility docs)
    add_subdirectory(${folder})
endforeach()
