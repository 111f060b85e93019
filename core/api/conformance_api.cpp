#include <backplane/api/conformance_records.hpp>
#include <backplane/conformance.h>

#include "api/handles.hpp"
#include "conformance/check.hpp"
#include "interpreter/reference.hpp"
#include "plugins/names.hpp"
#include "runtime/device_options.hpp"

using namespace backplane;
using namespace backplane::core;
using namespace backplane::core::conformance;

namespace {

ConformanceSuite suite() {
    ConformanceSuite listed;
    for (const Check& check : all_checks()) {
        listed.checks.push_back({check.name, check.operation, check.type, check.is_primitive});
    }
    return listed;
}

Inventory probe(const Runtime& runtime, const std::filesystem::path& path) {
    if (path.empty()) fail(ErrorCode::invalid_argument, "the plugin's path is empty");
    const std::unique_ptr<Registry> registry = runtime.registry_at(path);
    Inventory inventory{.devices = registry->devices()};
    for (const PluginInfo& plugin : registry->plugins()) {
        // A runtime would skip it, and check the built-in device in its place.
        if (plugin.name == reference_plugin_name) {
            fail(ErrorCode::invalid_argument, "'", plugin.name, "' is a built-in device. Rename the plugin.");
        }
        inventory.plugins.push_back({plugin.name, plugin.version, plugin.description, plugin.path});
    }
    for (const auto& [plugin, reason] : registry->unavailable())
        inventory.unavailable.push_back({plugin, reason});
    return inventory;
}

const Check& check_named(std::string_view name) {
    const auto found = std::ranges::find(all_checks(), name, &Check::name);
    if (found == all_checks().end()) fail(ErrorCode::not_found, "there is no check '", name, "'");
    return *found;
}

ConformanceOutcome outcome_of(const Check& check, const Subject& subject) {
    constexpr std::array results{ConformanceResult::passed, ConformanceResult::wrong,
                                 ConformanceResult::refused, ConformanceResult::skipped};
    Outcome outcome;
    StringSink thrown;
    if (guarded(thrown.sink(), [&] { outcome = check.run(subject); }) != BP_OK) {
        return {ConformanceResult::wrong, thrown.take()};
    }
    return {results.at(static_cast<std::size_t>(outcome.result)), std::move(outcome.message)};
}

ConformanceOutcome run(Runtime& runtime, const HardwareDevice& device, const Check& check,
                       const CompilationOptions& options, std::uint64_t seed) {
    // Only a started device tells its options, and starting it once more would change what is checked.
    std::atomic_flag has_started;
    std::exception_ptr foreign_option;
    const auto open = [&] {
        std::shared_ptr<CustomHardwareProvider> provider = runtime.registry().open(device);
        if (has_started.test_and_set()) return provider;
        const std::array started{std::make_shared<Device>(device, provider)};
        try {
            expect_options_honoured(options, started);
        } catch (const Error&) {
            foreign_option = std::current_exception();
            throw;
        }
        return provider;
    };
    const auto operators = [&] { return runtime.registry().operators_of(plugin_part(device.id)); };
    ConformanceOutcome outcome =
        outcome_of(check, {.device = device,
                           .open = open,
                           .operators = operators,
                           .options = options,
                           .executor = runtime.executor(),
                           .seed = seed,
                           .is_isolated = runtime.settings().isolation == Isolation::full &&
                                          plugin_part(device.id) != reference_plugin_name});
    if (foreign_option) std::rethrow_exception(foreign_option);
    return outcome;
}

}  // namespace

bp_code bp_conformance_suite(const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, suite);
}

bp_code bp_conformance_probe(const bp_runtime* runtime, const char* path, const bp_record_writer* writer,
                             const bp_sink* error) {
    return give_record(writer, error,
                       [&] { return probe(*runtime_of(runtime), required_text(path, "path")); });
}

bp_code bp_conformance_run(const bp_runtime* runtime, const char* device, const char* check,
                           const bp_conformance_options* options, const bp_record_writer* writer,
                           const bp_sink* error) {
    return give_record(writer, error, [&] {
        Runtime& host = *runtime_of(runtime);
        const Check& wanted = check_named(required_text(check, "check"));
        const bp_conformance_options given = read_sized(options);
        return run(host, host.registry().resolve(required_text(device, "device")).front(), wanted,
                   from_c(given.compilation), given.seed);
    });
}
