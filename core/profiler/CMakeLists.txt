# The page is kept as HTML, CSS and JavaScript, and compiled in as text.
foreach(file page.html page.css elements.js timeline.js charts.js tables.js)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
    file(READ page/${file} text)
    string(REGEX REPLACE ".*[.]" "" language ${file})
    string(APPEND page_${language} "${text}")
endforeach()
configure_file(page/page_parts.hpp.in generated/page_parts.hpp @ONLY)

backplane_add_library(backplane_profiler
    SOURCES history.cpp profiler.cpp recording.cpp rendering.cpp sampler.cpp span.cpp
    PUBLIC backplane_support Threads::Threads
    PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(backplane_profiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
