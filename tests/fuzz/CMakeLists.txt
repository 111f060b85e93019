find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
add_custom_command(
    OUTPUT ${seeds}.stamp
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/make_seeds.py ${PROJECT_BINARY_DIR}/tests ${seeds}
    COMMAND ${CMAKE_COMMAND} -E touch ${seeds}.stamp
    DEPENDS make_seeds.py ${PROJECT_BINARY_DIR}/tests/cases.stamp test_cases
    COMMENT "Writing the fuzzers' seeds"
    VERBATIM)
add_custom_target(fuzz_seeds DEPENDS ${seeds}.stamp)

add_library(fuzzed_readers STATIC
    messages.cpp models.cpp mutation.cpp reader.cpp stored_files.cpp users_files.cpp)
target_include_directories(fuzzed_readers PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzzed_readers PUBLIC Backplane::backplane
    PRIVATE backplane_cache backplane_cpu_provider backplane_import backplane_isolation backplane_plugins)
target_compile_definitions(fuzzed_readers PRIVATE SEEDS_FOLDER="${seeds}")
add_dependencies(fuzzed_readers backplane_cpu fuzz_seeds)

backplane_add_tests(fuzz SOURCES seeded_test.cpp LIBRARIES fuzzed_readers)

# Every build compiles the driver, but only one with coverage has libFuzzer to link it to.
add_library(fuzzer_driver OBJECT fuzzer.cpp)
target_link_libraries(fuzzer_driver PUBLIC fuzzed_readers)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzzer_driver)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzzer PROPERTIES ENABLE_EXPORTS ON)
endif()
