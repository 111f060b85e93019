/* Plugins that cannot be used, each in the way that its macro names. */
#include <backplane/plugin.h>

#if defined(FAULT_driver) || defined(FAULT_no_plugin)

__attribute__((visibility("default"))) bp_code start_driver(void) {
    return BP_OK;
}

#else

bp_code start_driver(void);

bp_code backplane_plugin_negotiate(const bp_host* host, const bp_plugin** plugin, const bp_sink* error) {
    static const bp_plugin empty = {sizeof(bp_plugin), 1, BACKPLANE_PLUGIN_NAME, BACKPLANE_PLUGIN_VERSION};
#ifdef FAULT_too_new
    const uint32_t needed = 99;
#else
    const uint32_t needed = 1;
#endif
    if (bp_common_abi_version(host, needed, needed) == 0) {
        return bp_fail(error, BP_INCOMPATIBLE_VERSION, "needs version 99");
    }
    *plugin = &empty;
#ifdef FAULT_missing_library
    return start_driver();
#else
    return BP_OK;
#endif
}

#endif
