find_package(spdlog CONFIG REQUIRED)

# spdlog's header-only target still links the shared fmt, so only its headers and definitions are taken.
backplane_add_library(backplane_support SOURCES folder.cpp fork.cpp limits.cpp log.cpp whole_file.cpp
    PRIVATE fmt::fmt-header-only Threads::Threads)
target_include_directories(backplane_support SYSTEM PRIVATE
    $<TARGET_PROPERTY:spdlog::spdlog_header_only,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(backplane_support PRIVATE SPDLOG_FMT_EXTERNAL)
