# Protobuf messages go through upb, its small C runtime, linked statically: a shared protobuf can clash with
# another copy in the host process.
find_library(BACKPLANE_UPB_LIBRARY NAMES libupb.a REQUIRED)
find_path(BACKPLANE_UPB_INCLUDE_DIR upb/generated_code_support.h REQUIRED)
find_program(BACKPLANE_PROTOC protoc REQUIRED)
find_program(BACKPLANE_PROTOC_GEN_UPB protoc-gen-upb REQUIRED)
find_program(BACKPLANE_PROTOC_GEN_UPB_MINITABLE protoc-gen-upb_minitable REQUIRED)

# An object is always linked, whereas an archive's member would come too early for libupb.a to find it.
add_library(backplane_utf8_range OBJECT ${CMAKE_CURRENT_LIST_DIR}/utf8_range.cpp)

# backplane_add_schema(target prefix folder name...)
#
# A library for the files NAME.proto of the folder, whose headers are PREFIX/NAME.upb.h.
function(backplane_add_schema target prefix folder)
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
    file(MAKE_DIRECTORY ${generated})
    foreach(name IN LISTS ARGN)
        list(APPEND schemas ${prefix}/${name}.proto)
        list(APPEND files ${folder}/${name}.proto)
        list(APPEND tables ${generated}/${prefix}/${name}.upb_minitable.c)
        list(APPEND headers ${generated}/${prefix}/${name}.upb.h ${generated}/${prefix}/${name}.upb_minitable.h)
    endforeach()
    add_custom_command(
        OUTPUT ${tables} ${headers}
        COMMAND ${BACKPLANE_PROTOC} --proto_path=${prefix}=${folder}
                --plugin=protoc-gen-upb=${BACKPLANE_PROTOC_GEN_UPB} --upb_out=${generated}
                --plugin=protoc-gen-upb_minitable=${BACKPLANE_PROTOC_GEN_UPB_MINITABLE}
                --upb_minitable_out=${generated} ${schemas}
        DEPENDS ${files} ${BACKPLANE_PROTOC_GEN_UPB} ${BACKPLANE_PROTOC_GEN_UPB_MINITABLE}
        COMMENT "Generating ${target}"
        VERBATIM)
    add_library(${target} STATIC ${tables})
    target_compile_options(${target} PRIVATE -w)
    target_include_directories(${target} SYSTEM PUBLIC ${generated} ${BACKPLANE_UPB_INCLUDE_DIR})
    target_link_libraries(${target} INTERFACE $<TARGET_OBJECTS:backplane_utf8_range> ${BACKPLANE_UPB_LIBRARY})
    add_dependencies(${target} backplane_utf8_range)
endfunction()
