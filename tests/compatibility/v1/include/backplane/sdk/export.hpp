#pragma once

#include <backplane/sdk/export_operators.hpp>
#include <backplane/sdk/export_tables.hpp>
#include <backplane/sdk/host.hpp>

namespace backplane::detail::exported {

template <typename Discovery>
bp_code create_discovery(const bp_host* host, bp_discovery** discovery, const bp_sink* error) {
    return guarded(error, [&] {
        if constexpr (std::is_constructible_v<Discovery, Host>) {
            give<bp_discovery, HardwareDiscovery>(discovery, std::make_unique<Discovery>(Host(*host)));
        } else {
            give<bp_discovery, HardwareDiscovery>(discovery, std::make_unique<Discovery>());
        }
    });
}

inline OperatorLibrary* operators_of(void* discovery) {
    return object_at<HardwareDiscovery>(discovery)->operators();
}

inline const void* find_extension(const char* name, std::uint32_t version) {
    static constexpr bp_streams_table streams = streams_table();
    static constexpr bp_profiling_table profiling = profiling_table();
    static constexpr bp_serialization_table serialization = serialization_table();
    static constexpr bp_targets_table targets = targets_table();
    static constexpr bp_operators_table operators = operators_table<operators_of>();
    const std::string_view wanted = name;
    if (wanted == BP_STREAMS_EXTENSION && version == BP_STREAMS_VERSION) return &streams;
    if (wanted == BP_PROFILING_EXTENSION && version == BP_PROFILING_VERSION) return &profiling;
    if (wanted == BP_SERIALIZATION_EXTENSION && version == BP_SERIALIZATION_VERSION) return &serialization;
    if (wanted == BP_TARGETS_EXTENSION && version == BP_TARGETS_VERSION) return &targets;
    if (wanted == BP_OPERATORS_EXTENSION && version == BP_OPERATORS_VERSION) return &operators;
    return nullptr;
}

template <std::derived_from<HardwareDiscovery> Discovery>
bp_code negotiate(const char* name, const char* version, const bp_host* host, const bp_plugin** plugin,
                  const bp_sink* error) {
    static constexpr bp_discovery_table discovery = discovery_table(create_discovery<Discovery>);
    static constexpr bp_provider_table provider = provider_table();
    static constexpr bp_kernel_table kernel = kernel_table();
    static constexpr bp_memory_table memory = memory_table();
    static const bp_plugin tables{
        sizeof(bp_plugin), BP_PLUGIN_ABI_VERSION, name, version, &discovery, &provider, &kernel,
        &memory,           find_extension};
    return guarded(error, [&] {
        if (bp_common_abi_version(host, BP_PLUGIN_ABI_VERSION, BP_PLUGIN_ABI_VERSION) == 0) {
            fail(ErrorCode::incompatible_version, "the plugin needs ABI version ", BP_PLUGIN_ABI_VERSION);
        }
        *plugin = &tables;
    });
}

}  // namespace backplane::detail::exported

/// Makes this library a plugin. Write it once, outside any namespace, with a `HardwareDiscovery` that
/// can be constructed from a `Host` or from nothing. `backplane_add_plugin` defines the name and version.
#define BACKPLANE_EXPORT_PLUGIN(Discovery)                                                       \
    extern "C" bp_code backplane_plugin_negotiate(const bp_host* host, const bp_plugin** plugin, \
                                                  const bp_sink* error) {                        \
        return ::backplane::detail::exported::negotiate<Discovery>(                              \
            BACKPLANE_PLUGIN_NAME, BACKPLANE_PLUGIN_VERSION, host, plugin, error);               \
    }
