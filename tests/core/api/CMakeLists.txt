add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)
add_test(NAME "api: the C++ example computes a dense layer for two batch sizes" COMMAND build_model)
set_tests_properties("api: the C++ example computes a dense layer for two batch sizes" PROPERTIES
    ENVIRONMENT BACKPLANE_CACHE_LIMIT_MB=0 PASS_REGULAR_EXPRESSION "^14 0 \n12 5 7 5 \ncompilations: 1\n$")
add_test(NAME "api: the graph example gives PyTorch Geometric's scores" COMMAND graph_network)
set_tests_properties("api: the graph example gives PyTorch Geometric's scores" PROPERTIES
    ENVIRONMENT BACKPLANE_CACHE_LIMIT_MB=0 PASS_REGULAR_EXPRESSION "^4[.]761\n5[.]632\n$")
add_test(NAME "api: the toy runtime hands over two groups" COMMAND host_runtime)
set_tests_properties("api: the toy runtime hands over two groups" PROPERTIES ENVIRONMENT BACKPLANE_CACHE_LIMIT_MB=0
    PASS_REGULAR_EXPRESSION "^declined: [^\n]*Reverse[^\n]*\ngroups: 2, on our threads: yes, y: -18 -24 -6 ...\n$")

backplane_add_tests(api
    SOURCES context_test.cpp device_test.cpp dynamic_test.cpp from_c.c hosting_test.cpp interruption_test.cpp
            layers_test.cpp model_test.cpp operators_test.cpp profile_test.cpp several_devices_test.cpp state_test.cpp
    LIBRARIES Backplane::backplane backplane_stand_ins Threads::Threads)
target_compile_definitions(api_tests PRIVATE RUN_MODEL="$<TARGET_FILE:run_model>")
add_dependencies(api_tests run_model build_model graph_network stand_in_newer_plugin stand_in_older_plugin)
