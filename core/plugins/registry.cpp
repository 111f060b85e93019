#include "plugins/registry.hpp"

#include <future>

#include <backplane/record_fields.hpp>
#include <backplane/suggestion.hpp>

#include "plugins/device_source.hpp"
#include "plugins/names.hpp"

namespace backplane::core {
namespace {

/// Tools print a PCI address with a domain of four digits, of eight, or, if it is zero, without one.
std::string short_pci_address(std::string_view address) {
    std::string text = lower_case(address);
    if (std::ranges::count(text, ':') != 2) return text;
    text.erase(0, text.find_first_not_of('0'));
    return text.starts_with(':') ? text.substr(1) : text;
}

bool has_address(const HardwareDevice& device, std::string_view address) {
    return !address.empty() && (lower_case(address) == lower_case(device.uuid) ||
                                short_pci_address(address) == short_pci_address(device.pci_address));
}

/// `name` is in lower case.
bool answers_to(const HardwareDevice& device, std::string_view name) {
    return name == device.id || name == plugin_part(device.id) || has_address(device, name);
}

/// Less is better.
auto preference(const HardwareDevice& device) {
    return std::array{device.status != DeviceStatus::available, device.type == DeviceType::cpu,
                      device.integrated, !device.native_api};
}

bool suits_auto(const HardwareDevice& device, std::uint64_t needed_bytes) {
    const auto room = device.free_memory_bytes ? device.free_memory_bytes : device.capability.memory_bytes;
    return device.status == DeviceStatus::available && device.realization == Realization::hardware &&
           room.value_or(needed_bytes) >= needed_bytes;
}

std::string suggestion_among(const std::vector<std::shared_ptr<DeviceSource>>& sources,
                             std::string_view device) {
    std::vector<std::string> plugins;
    plugins.reserve(sources.size());
    for (const auto& source : sources) plugins.push_back(source->manifest().name);
    return suggestion_for(plugin_part(device), plugins);
}

std::string choices_among(const std::vector<HardwareDevice>& devices) {
    std::string ids;
    for (const HardwareDevice& device : devices) ids += (ids.empty() ? "" : ", ") + device.id;
    return ids.empty() ? "No device was found." : "The devices are " + ids + ".";
}

}  // namespace

// Parts of one card share its PCI address, but have UUIDs of their own.
bool is_same_hardware(const HardwareDevice& first, const HardwareDevice& second) {
    if (plugin_part(first.id) == plugin_part(second.id)) return false;
    return has_address(first, second.uuid) || has_address(first, second.pci_address);
}

Registry::Registry(const HostSettings& settings, Logger logger, const std::vector<BuiltIn>& built_ins,
                   const ChildLoader& load_in_child)
    : logger_(std::move(logger)), memory_caps_(settings.memory_caps), roofs_(settings.cache_folder) {
    if (settings.isolation != Isolation::none && !load_in_child) {
        fail(ErrorCode::unsupported, "this registry cannot isolate plugins");
    }
    for (const std::string& name : settings.deny) deny_.push_back(lower_case(name));
    const auto add = [&](Manifest manifest, const auto&... origin) {
        if (std::ranges::count(deny_, manifest.name) != 0) manifest.problem = "it is on the deny list";
        sources_.push_back(std::make_shared<DeviceSource>(std::move(manifest), logger_, origin...));
    };

    std::set<std::string> taken;
    for (const BuiltIn& built_in : built_ins) taken.insert(built_in.name);
    for (Manifest& manifest : find_manifests(settings.plugin_paths)) {
        if (manifest.problem.empty() && !taken.insert(manifest.name).second) {
            logger_.info(manifest.name, ": skipping ", manifest.path.string(),
                         ", since the name is already taken");
        } else {
            add(std::move(manifest), settings.isolation, load_in_child);
        }
    }
    for (const std::filesystem::path& path : settings.plugin_paths) {
        if (std::error_code ignored; !std::filesystem::exists(path, ignored))
            logger_.warning("the plugin path '", path.string(), "' does not exist");
    }
    for (const BuiltIn& built_in : built_ins) add({.name = built_in.name}, built_in.discovery);
    for (const std::string& name : deny_) {
        // Whether an address or a UUID means a device is not known without loading every plugin.
        if (is_plugin_name(plugin_part(name)) && source_named(plugin_part(name)) == nullptr &&
            name.find('.') == std::string::npos) {
            logger_.warning("the deny list names '", name, "', but no such plugin was found.",
                            suggestion_among(sources_, name));
        }
    }
}

void Registry::discover_in_children() {
    if (has_discovered_in_children_) return;
    std::vector<std::future<void>> probes;
    for (const auto& source : sources_) {
        if (source->discovers_in_a_child()) probes.push_back(std::async([&source] { source->findings(); }));
    }
    // One that was short of memory or descriptors tries again, alone, when its findings are asked for.
    for (const std::future<void>& probe : probes) probe.wait();
    has_discovered_in_children_ = true;
}

DeviceSource* Registry::source_named(std::string_view name) const {
    // The name of an unreadable manifest is only a guess, so it yields to a plugin that has it.
    DeviceSource* unusable = nullptr;
    for (const auto& source : sources_) {
        if (source->manifest().name != name) continue;
        if (source->manifest().problem.empty()) return source.get();
        if (unusable == nullptr) unusable = source.get();
    }
    return unusable;
}

bool Registry::is_denied(const HardwareDevice& device) const {
    return std::ranges::any_of(deny_, [&](const std::string& name) { return answers_to(device, name); });
}

std::vector<HardwareDevice> Registry::devices() {
    discover_in_children();
    std::vector<HardwareDevice> allowed;
    for (const auto& source : sources_) {
        for (const HardwareDevice& device : source->findings().devices) {
            if (!is_denied(device)) allowed.push_back(device);
        }
    }
    for (HardwareDevice& device : allowed) device.roof = roofs_.find(device);
    return allowed;
}

std::vector<HardwareDevice> Registry::devices_named(std::string_view name) {
    const DeviceSource* named = source_named(plugin_part(name));
    if (named == nullptr) discover_in_children();
    std::vector<HardwareDevice> matches;
    for (const auto& source : sources_) {
        if (named != nullptr && source.get() != named) continue;  // Leaves the others unloaded.
        std::ranges::copy_if(source->findings().devices, std::back_inserter(matches),
                             [&](const HardwareDevice& device) { return answers_to(device, name); });
    }
    for (HardwareDevice& device : matches) device.roof = roofs_.find(device);
    return matches;
}

std::vector<std::vector<std::string>> Registry::twins() {
    std::vector<HardwareDevice> all = devices();
    std::ranges::stable_sort(all, {}, preference);
    std::vector<std::vector<const HardwareDevice*>> pieces;
    for (const HardwareDevice& device : all) {
        const auto is_twin = [&](const HardwareDevice* other) { return is_same_hardware(*other, device); };
        const auto piece = std::ranges::find_if(
            pieces, [&](const auto& ways) { return std::ranges::all_of(ways, is_twin); });
        (piece != pieces.end() ? *piece : pieces.emplace_back()).push_back(&device);
    }
    std::vector<std::vector<std::string>> ids;
    for (const auto& ways : pieces) {
        if (ways.size() > 1)
            std::ranges::transform(ways, std::back_inserter(ids.emplace_back()), &HardwareDevice::id);
    }
    return ids;
}

Registry::CappedDevices Registry::find_capped_devices() {
    CappedDevices capped;
    for (const auto& [name, bytes] : memory_caps_) {
        const std::vector<HardwareDevice> named = devices_named(name);
        for (const HardwareDevice& device : named) capped.emplace_back(device, bytes);
        // One settings file may serve machines on which the plugin finds nothing.
        DeviceSource* plugin = source_named(plugin_part(name));
        if (named.empty() && (plugin == nullptr || !plugin->findings().devices.empty()))
            logger_.warning("a memory cap names '", name, "', but no such device was found.",
                            plugin == nullptr ? suggestion_among(sources_, name) : "");
    }
    return capped;
}

std::optional<std::uint64_t> Registry::memory_cap_of(const HardwareDevice& device) {
    const std::scoped_lock lock(capped_devices_mutex_);
    if (!capped_devices_) capped_devices_ = find_capped_devices();
    std::optional<std::uint64_t> least;
    for (const auto& [capped, bytes] : *capped_devices_) {
        if (capped.id == device.id || is_same_hardware(capped, device))
            least = std::min(bytes, least.value_or(bytes));
    }
    return least;
}

std::string Registry::build_of(std::string_view plugin) const {
    const DeviceSource* source = source_named(plugin);
    return source != nullptr ? source->build() : "";
}

bool Registry::exports(std::string_view plugin) const {
    const DeviceSource* source = source_named(plugin);
    return source != nullptr && source->manifest().exports;
}

bool Registry::survives_fork(std::string_view plugin) const {
    const DeviceSource* source = source_named(plugin);
    return source != nullptr && source->survives_fork();
}

std::vector<PluginInfo> Registry::plugins() {
    discover_in_children();
    std::vector<PluginInfo> loaded;
    for (const auto& source : sources_) {
        const Manifest& manifest = source->manifest();
        if (const auto& version = source->findings().version) {
            loaded.push_back({manifest.name, *version, manifest.description, manifest.library.string()});
        }
    }
    return loaded;
}

std::vector<UnavailablePlugin> Registry::unavailable() {
    discover_in_children();
    std::vector<UnavailablePlugin> failed;
    for (const auto& source : sources_) {
        const DeviceSource::Findings& findings = source->findings();
        if (!source->manifest().has_devices && findings.problem.empty()) continue;
        if (findings.devices.empty()) {
            failed.push_back({source->manifest().name, findings.problem});
        } else if (std::ranges::all_of(findings.devices,
                                       [&](const auto& device) { return is_denied(device); })) {
            failed.push_back({source->manifest().name, "all of its devices are on the deny list"});
        }
    }
    return failed;
}

std::vector<PluginDiagnosis> Registry::diagnose() {
    discover_in_children();
    std::vector<PluginDiagnosis> plugins;
    for (const auto& source : sources_) {
        PluginDiagnosis& plugin = plugins.emplace_back(source->diagnose());
        plugin.devices = source->findings().devices;
        for (HardwareDevice& device : plugin.devices) {
            device.roof = roofs_.find(device);
            if (!is_denied(device)) continue;
            device.status = DeviceStatus::offline;
            device.status_reason = "it is on the deny list";
        }
    }
    return plugins;
}

std::function<Telemetry()> Registry::sensors_of(const HardwareDevice& device) {
    return std::bind_front(&DeviceSource::telemetry, source_named(plugin_part(device.id))->shared_from_this(),
                           device.index);
}

std::vector<std::string> Registry::plugin_names(bool only_without_devices) const {
    std::vector<std::string> names;
    for (const auto& source : sources_) {
        const Manifest& manifest = source->manifest();
        if (manifest.library.empty() || !manifest.problem.empty()) continue;
        if (!only_without_devices || !manifest.has_devices) names.push_back(manifest.name);
    }
    return names;
}

std::shared_ptr<OperatorLibrary> Registry::operators_of(std::string_view plugin) {
    DeviceSource* source = source_named(plugin);
    return source != nullptr ? source->operators() : nullptr;
}

HardwareDevice Registry::find_in_any_state(std::string_view name) {
    const std::string wanted = lower_case(name);
    DeviceSource* named = source_named(plugin_part(wanted));
    if (named != nullptr && !named->manifest().has_devices) {
        fail(ErrorCode::not_found, "the plugin '", named->manifest().name,
             "' has only operators, and no device");
    }
    if (named != nullptr && named->findings().devices.empty()) {
        fail(ErrorCode::unavailable, "device '", name, "' is unavailable: ", named->findings().problem);
    }

    std::vector<HardwareDevice> matches = devices_named(wanted);
    if (matches.empty()) {
        const std::string hint = named == nullptr ? suggestion_among(sources_, name) : "";
        fail(ErrorCode::not_found, "there is no device '", name, "'.", hint, ' ', choices_among(devices()));
    }
    std::erase_if(matches, [&](const HardwareDevice& device) { return is_denied(device); });
    if (matches.empty()) fail(ErrorCode::unavailable, "device '", name, "' is on the deny list");
    return *std::ranges::min_element(matches, {}, preference);
}

HardwareDevice Registry::find(std::string_view name) {
    HardwareDevice best = find_in_any_state(name);
    if (best.status != DeviceStatus::available) {
        fail(ErrorCode::unavailable, "device '", best.id, "' is unavailable (",
             names_of(best.status).at(static_cast<std::size_t>(best.status)), ")",
             best.status_reason.empty() ? "" : ": ", best.status_reason);
    }
    return best;
}

std::vector<HardwareDevice> Registry::automatic_order(std::uint64_t needed_bytes) {
    std::vector<HardwareDevice> candidates = devices();
    std::erase_if(candidates, [&](const HardwareDevice& device) {
        return memory_cap_of(device).value_or(needed_bytes) < needed_bytes ||
               !suits_auto(device, needed_bytes);
    });
    std::ranges::stable_sort(candidates, {}, preference);
    order_by_roof(candidates);
    std::vector<HardwareDevice> order;
    for (const HardwareDevice& device : candidates) {
        const auto is_twin = [&](const HardwareDevice& better) { return is_same_hardware(better, device); };
        if (std::ranges::none_of(order, is_twin)) order.push_back(device);
    }
    return order;
}

std::vector<HardwareDevice> Registry::resolve(std::string_view list, std::uint64_t needed_bytes) {
    std::vector<std::string> names = split_items(list, ',');
    if (names.empty()) names.emplace_back("auto");
    std::vector<HardwareDevice> order;
    for (const std::string& name : names) {
        const std::vector<HardwareDevice> found =
            lower_case(name) == "auto" ? automatic_order(needed_bytes) : std::vector{find(name)};
        for (const HardwareDevice& device : found) {
            if (std::ranges::count(order, device.id, &HardwareDevice::id) == 0) order.push_back(device);
        }
    }
    if (!order.empty()) return order;

    std::string reasons;
    for (const auto& [plugin, reason] : unavailable())
        reasons += concatenate("\n", plugin, ": unavailable: ", reason);
    fail(ErrorCode::unavailable, "'auto' found no real hardware",
         needed_bytes > 0 ? concatenate(" with ", needed_bytes, " bytes of free memory") : "",
         ", so name a device. ", choices_among(devices()), reasons);
}

std::shared_ptr<CustomHardwareProvider> Registry::open(const HardwareDevice& device) {
    const HardwareDevice known = find(device.id);
    return source_named(plugin_part(known.id))->open(known.index);
}

std::shared_ptr<CustomHardwareProvider> Registry::open_compiler(std::string_view plugin,
                                                                std::string_view architecture) {
    DeviceSource* source = source_named(plugin);
    if (source == nullptr)
        fail(ErrorCode::not_found, "there is no plugin '", plugin, "'.",
             suggestion_for(plugin, plugin_names(false)), " There are ", list_text(plugin_names(false)));
    return source->open_compiler(architecture);
}

}  // namespace backplane::core
