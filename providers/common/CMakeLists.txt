backplane_add_library(backplane_provider_common
    SOURCES release.cpp shared_library.cpp sysfs.cpp
    PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(release.cpp PROPERTIES COMPILE_DEFINITIONS BACKPLANE_VERSION="${PROJECT_VERSION}")
