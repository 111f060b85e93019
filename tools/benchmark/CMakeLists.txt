add_executable(roof roof.cpp)
target_compile_options(roof PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(roof PRIVATE Threads::Threads)

add_executable(from_cpp EXCLUDE_FROM_ALL from_cpp.cpp)
target_link_libraries(from_cpp PRIVATE Backplane::backplane backplane_onnxruntime_headers ${CMAKE_DL_LIBS})

set_target_properties(roof from_cpp PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
