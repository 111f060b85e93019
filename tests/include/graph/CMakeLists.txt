backplane_add_tests(graph SOURCES builder_test.cpp dim_test.cpp half_test.cpp)

add_executable(operations_page operations_page.cpp)
target_link_libraries(operations_page PRIVATE Backplane::headers)

set(page_arguments -DGENERATOR=$<TARGET_FILE:operations_page> -DPAGE=${PROJECT_SOURCE_DIR}/docs/operations.md
                   -DBUILD_FOLDER=${PROJECT_BINARY_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/operations_page.cmake)
add_test(NAME "graph: the page of operations matches the table" COMMAND ${CMAKE_COMMAND} ${page_arguments})
add_custom_target(update_operations_page COMMAND ${CMAKE_COMMAND} -DUPDATE=ON ${page_arguments} VERBATIM)
