# Plugins that are built as an outsider would build them: from the public headers alone. Each goes to
# plugins/FOLDER of the build tree, where Backplane looks only when it is told to.

include(${PROJECT_SOURCE_DIR}/cmake/BackplanePlugin.cmake)
