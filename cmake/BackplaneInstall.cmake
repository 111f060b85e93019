# The installation, and the package that find_package(Backplane) finds in it. Both can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Backplane)
set(Backplane_PLUGIN_FOLDER ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)

# A conda compiler adds its own environment to every library search path. INSTALL_REMOVE_ENVIRONMENT_RPATH
# misses it in files whose path CMake has no other reason to edit, so the installed file's is set outright.
function(backplane_set_installed_rpath target folder)
    set(file "\$ENV{DESTDIR}${folder}/$<TARGET_FILE_NAME:${target}>")
    if(NOT IS_ABSOLUTE ${folder})
        set(file "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
    endif()
    install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH [[$<TARGET_PROPERTY:${target},INSTALL_RPATH>]])")
endfunction()

# Installs each plugin that is defined in `folder` or below it, with its manifest.
function(backplane_install_plugins folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(manifest ${target} BACKPLANE_MANIFEST)
        if(manifest)
            backplane_install_plugin(${target})
            backplane_set_installed_rpath(${target} ${Backplane_PLUGIN_FOLDER})
        endif()
    endforeach()
    get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(subfolder IN LISTS subfolders)
        backplane_install_plugins(${subfolder})
    endforeach()
endfunction()

install(TARGETS backplane backplane_cli backplane_headers backplane_onnxruntime EXPORT BackplaneTargets
        LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
backplane_set_installed_rpath(backplane_onnxruntime ${CMAKE_INSTALL_LIBDIR})
backplane_set_installed_rpath(backplane ${CMAKE_INSTALL_LIBDIR})
backplane_set_installed_rpath(backplane_cli ${CMAKE_INSTALL_BINDIR})
install(TARGETS backplane_kernel_server DESTINATION ${CMAKE_INSTALL_LIBDIR}/backplane)
backplane_set_installed_rpath(backplane_kernel_server ${CMAKE_INSTALL_LIBDIR}/backplane)
backplane_install_plugins(${PROJECT_SOURCE_DIR}/providers)
backplane_install_plugins(${PROJECT_SOURCE_DIR}/plugins/exact)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/backplane TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/SECURITY.md TYPE DOC)
# The manual links to the examples.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/plugins/c_example ${PROJECT_SOURCE_DIR}/plugins/npu_example
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/plugins)
install(FILES ${PROJECT_SOURCE_DIR}/tools/demo/resnet.py DESTINATION ${CMAKE_INSTALL_DATADIR}/backplane)

install(EXPORT BackplaneTargets NAMESPACE Backplane:: FILE BackplaneExports.cmake DESTINATION ${package_folder})
set(staged ${PROJECT_BINARY_DIR}/CMakeFiles/package)
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/BackplaneConfig.cmake.in ${staged}/BackplaneConfig.cmake
    INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# What was written against one release works with every later one.
write_basic_package_version_file(${staged}/BackplaneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(shared_files ${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake ${staged}/BackplaneConfigVersion.cmake)
install(FILES ${staged}/BackplaneConfig.cmake ${shared_files} DESTINATION ${package_folder})

set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
foreach(part LIBDIR INCLUDEDIR)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${part} BASE_DIRECTORY ${pkgconfig_folder} OUTPUT_VARIABLE to_${part})
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/backplane.pc.in ${staged}/backplane.pc @ONLY)
install(FILES ${staged}/backplane.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME backplane-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
    set(CPACK_STRIP_FILES ON)
    include(CPack)
else()
    # The parent project gets what find_package would give.
    set(Backplane_PREFIX ${PROJECT_BINARY_DIR} CACHE INTERNAL "Where Backplane is")
    set(Backplane_PLUGIN_FOLDER ${Backplane_PLUGIN_FOLDER} CACHE INTERNAL "Where it searches, once installed")
endif()

# The build tree is a package too, so that a plugin can be tried without installing anything.
block()
    set(in_tree ${PROJECT_BINARY_DIR}/lib/cmake/Backplane)
    set(Backplane_PLUGIN_FOLDER lib/backplane/plugins)
    export(EXPORT BackplaneTargets NAMESPACE Backplane:: FILE ${in_tree}/BackplaneExports.cmake)
    configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/BackplaneConfig.cmake.in ${in_tree}/BackplaneConfig.cmake
        INSTALL_DESTINATION ${in_tree} INSTALL_PREFIX ${PROJECT_BINARY_DIR}
        NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
    foreach(file IN LISTS shared_files)
        configure_file(${file} ${in_tree} COPYONLY)
    endforeach()
endblock()
