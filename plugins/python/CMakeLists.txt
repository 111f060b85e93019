# The Python package. A wheel's build starts here, and takes Backplane as any other project would.
if(NOT TARGET Backplane::backplane)
    cmake_minimum_required(VERSION 3.25)
    project(BackplanePython LANGUAGES C CXX)
    add_subdirectory(../.. backplane)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(backplane_python NB_SUPPRESS_WARNINGS
    native/bridge.cpp native/devices.cpp native/interruption.cpp native/models.cpp native/tensors.cpp)
set_target_properties(nanobind-static PROPERTIES COMPILE_FLAGS -w)
target_link_libraries(backplane_python PRIVATE Backplane::backplane)
# With a C++ runtime of its own, it does not matter which one another package has loaded first. The
# unwinder must be the shared one, with which the C library ends a thread.
target_link_options(backplane_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
set_target_properties(backplane_python PROPERTIES
    OUTPUT_NAME _native BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/lib")

if(SKBUILD)
    install(TARGETS backplane_python DESTINATION .)
    install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/$<TARGET_FILE_NAME:backplane_python>\"
                       NEW_RPATH [[$ORIGIN/lib]])")
else()
    # The build tree's python/ has the shape of the wheel, for PYTHONPATH.
    set(package ${PROJECT_BINARY_DIR}/python/backplane)
    set_target_properties(backplane_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
    file(MAKE_DIRECTORY ${package})
    file(GLOB parts CONFIGURE_DEPENDS backplane/[a-z]* backplane/_*.py*)
    foreach(part IN LISTS parts ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
        cmake_path(GET part FILENAME name)
        file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
    endforeach()
endif()
