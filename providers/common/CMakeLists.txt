backplane_add_library(backplane_provider_common SOURCES shared_library.cpp sysfs.cpp PRIVATE ${CMAKE_DL_LIBS})
