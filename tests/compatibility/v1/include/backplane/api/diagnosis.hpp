#pragma once

#include <backplane/record_fields.hpp>

// What `bp_runtime_diagnose` reports. The keys are part of the ABI.

namespace backplane {

struct PluginDiagnosis {
    std::string name;
    std::vector<Lookup> lookups;  ///< For its manifest and its library, and then its own.
    std::vector<HardwareDevice> devices;
    std::string problem;  ///< Why it has none.
};

struct Diagnosis {
    std::vector<Lookup> lookups;  ///< The host's: for plugins, and for the cache folder.
    std::vector<PluginDiagnosis> plugins;
};

void describe_fields(RecordOf<PluginDiagnosis> auto& plugin, auto& field) {
    field("name", plugin.name);
    field("lookups", plugin.lookups);
    field("devices", plugin.devices);
    field("problem", plugin.problem);
}

void describe_fields(RecordOf<Diagnosis> auto& diagnosis, auto& field) {
    field("lookups", diagnosis.lookups);
    field("plugins", diagnosis.plugins);
}

}  // namespace backplane
