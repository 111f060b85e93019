#include "plugins/roof_store.hpp"

#include <algorithm>

#include <sys/stat.h>

#include <backplane/error.hpp>

#include "plugins/json_file.hpp"
#include "plugins/names.hpp"
#include "support/whole_file.hpp"

namespace backplane::core {
namespace {

/// A file that is missing or damaged only means that the device has to be measured again.
std::optional<Roof> read_roof(const std::filesystem::path& path) try {
    constexpr double most_threads = 1e6;
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return std::nullopt;
    const JsonFile file("measurement", path);
    Roof roof{file.number("gflops").value_or(0), file.number("gb_per_s").value_or(0)};
    if (const std::optional<double> threads = file.number("threads"))
        roof.threads = static_cast<std::uint64_t>(std::clamp(*threads, 0.0, most_threads));
    return roof.gflops > 0 && roof.gb_per_s > 0 ? std::optional(roof) : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

/// Models are limited by either, so both count alike.
double speed_of(const HardwareDevice& device) {
    return device.roof->gflops * device.roof->gb_per_s;
}

}  // namespace

std::filesystem::path RoofStore::file_of(const HardwareDevice& device) const {
    const std::string identity =
        concatenate(device.name, '\n', device.capability.architecture, '\n', device.driver_version, '\n',
                    device.uuid.empty() ? device.id : device.uuid);
    return folder_ /
           concatenate("roof-", plugin_part(device.id), '-', std::hash<std::string>()(identity), ".json");
}

std::optional<Roof> RoofStore::find(const HardwareDevice& device) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = known_.try_emplace(device.id);
    if (is_new && !folder_.empty()) entry->second = read_roof(file_of(device));
    return entry->second;
}

void RoofStore::remember(const HardwareDevice& device, const Roof& roof) {
    const std::scoped_lock lock(mutex_);
    known_[device.id] = roof;
}

void RoofStore::keep(const HardwareDevice& device, const Roof& roof) const {
    if (folder_.empty()) fail(ErrorCode::io_failed, "there is no cache folder to keep the measurement in");
    // Writing the file tells what went wrong here.
    std::error_code ignored;
    std::filesystem::create_directories(folder_.parent_path(), ignored);
    mkdir(folder_.c_str(), S_IRWXU);
    const std::string text =
        concatenate(R"({"gflops": )", roof.gflops, R"(, "gb_per_s": )", roof.gb_per_s,
                    roof.threads ? concatenate(R"(, "threads": )", *roof.threads) : "", "}\n");
    WholeFile file(file_of(device), FileOwner::backplane);
    file.append(text);
    file.publish();
}

void order_by_roof(std::vector<HardwareDevice>& devices) {
    std::vector<HardwareDevice> measured;
    std::ranges::copy_if(devices, std::back_inserter(measured),
                         [](const HardwareDevice& device) { return device.roof.has_value(); });
    std::ranges::stable_sort(measured, std::greater(), speed_of);
    for (auto next = measured.begin(); HardwareDevice& device : devices) {
        if (device.roof) device = *next++;
    }
}

}  // namespace backplane::core
