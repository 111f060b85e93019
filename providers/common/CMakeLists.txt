backplane_add_library(backplane_provider_common SOURCES shared_library.cpp PRIVATE ${CMAKE_DL_LIBS})
