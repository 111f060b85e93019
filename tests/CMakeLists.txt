find_package(Catch2 3 CONFIG REQUIRED)
include(Catch)

# Test code gains nothing from optimisation, and compiles several times faster without it.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# A Catch2 program whose test cases ctest lists one by one, as "NAME: behaviour".
function(backplane_add_tests name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(${name}_tests ${arg_SOURCES})
    target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_tests PRIVATE Backplane::headers Catch2::Catch2WithMain ${arg_LIBRARIES})
    catch_discover_tests(${name}_tests TEST_PREFIX "${name}: " DISCOVERY_MODE PRE_TEST
                         PROPERTIES ENVIRONMENT BACKPLANE_CACHE_LIMIT_MB=0)
endfunction()

foreach(folder stand_ins include/graph include/sdk core/interpreter core/passes core/import core/plugins
        core/isolation core/partition core/conformance core/profiler core/runtime core/api providers plugins tools hosts
        benchmark)
    add_subdirectory(${folder})
endforeach()
