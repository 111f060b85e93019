#include <backplane/sdk.hpp>

#include "wasm/provider.hpp"

BACKPLANE_EXPORT_PLUGIN(backplane::wasm::WasmDiscovery);
