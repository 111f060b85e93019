# The installation, and the package that find_package(Backplane) finds in it. Both can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Backplane)

# Installs each plugin that is defined in `folder` or below it, with its manifest.
function(backplane_install_plugins folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
        get_target_property(manifest ${target} BACKPLANE_MANIFEST)
        if(manifest)
            set_target_properties(${target} PROPERTIES INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
            install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)
            install(FILES ${manifest} DESTINATION ${CMAKE_INSTALL_LIBDIR}/backplane/plugins)
        endif()
    endforeach()
    get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(subfolder IN LISTS subfolders)
        backplane_install_plugins(${subfolder})
    endforeach()
endfunction()

# A conda compiler adds its own environment to every library search path.
set_target_properties(backplane backplane_cli PROPERTIES INSTALL_REMOVE_ENVIRONMENT_RPATH ON)

install(TARGETS backplane backplane_headers EXPORT BackplaneTargets)
install(TARGETS backplane_cli)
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
