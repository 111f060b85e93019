# The installation, and the package that find_package(Backplane) finds in it. Both can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Backplane)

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
            install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)
            backplane_set_installed_rpath(${target} ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)
            install(FILES ${manifest} DESTINATION ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)
        endif()
    endforeach()
    get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(subfolder IN LISTS subfolders)
        backplane_install_plugins(${subfolder})
    endforeach()
endfunction()

install(TARGETS backplane backplane_headers EXPORT BackplaneTargets)
install(TARGETS backplane_cli)
backplane_set_installed_rpath(backplane ${CMAKE_INSTALL_LIBDIR})
backplane_set_installed_rpath(backplane_cli ${CMAKE_INSTALL_BINDIR})
backplane_install_plugins(${PROJECT_SOURCE_DIR}/providers)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/backplane TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

install(EXPORT BackplaneTargets NAMESPACE Backplane:: FILE BackplaneExports.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/cmake/BackplaneConfigVersion.cmake
    COMPATIBILITY SameMinorVersion)
install(FILES
    ${CMAKE_CURRENT_LIST_DIR}/BackplaneConfig.cmake
    ${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake
    ${PROJECT_BINARY_DIR}/cmake/BackplaneConfigVersion.cmake
    DESTINATION ${package_folder})
