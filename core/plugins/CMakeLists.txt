# Boost.DLL is header-only with std::filesystem, and packages of Boost's headers alone have no CMake files.
find_path(BACKPLANE_BOOST_INCLUDE_DIR boost/dll/shared_library.hpp REQUIRED)

backplane_add_library(backplane_plugins
    SOURCES connection.cpp device_source.cpp diagnosis.cpp execution_proxies.cpp json_file.cpp library.cpp
            loader.cpp manifest.cpp meter.cpp operators_proxy.cpp provider_proxies.cpp registry.cpp
            roof_store.cpp settings.cpp
    PUBLIC backplane_support
    PRIVATE backplane_export nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(backplane_plugins SYSTEM PRIVATE ${BACKPLANE_BOOST_INCLUDE_DIR})
target_compile_definitions(backplane_plugins PRIVATE BOOST_DLL_USE_STD_FS)
