add_executable(roof roof.cpp)
target_compile_options(roof PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(roof PRIVATE Threads::Threads)
set_target_properties(roof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
