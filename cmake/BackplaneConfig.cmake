# find_package(Backplane) gives:
#   Backplane::backplane    the library, for programs that run models
#   Backplane::headers      the headers alone, which is all that a plugin needs
#   backplane_add_plugin()  builds a plugin and its manifest

include("${CMAKE_CURRENT_LIST_DIR}/BackplaneExports.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/BackplanePlugin.cmake")
