#include "common/sysfs.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <memory>

#include <dirent.h>

#include "common/sensing.hpp"

namespace backplane {
namespace {

namespace fs = std::filesystem;

/// The first of the names that one of the device's monitors has.
double monitored(const fs::path& device, std::initializer_list<const char*> names) {
    for (const fs::path& monitor : entries_of(device / "hwmon")) {
        for (const char* name : names) {
            if (std::error_code ignored; fs::exists(monitor / name, ignored))
                return static_cast<double>(number_in(monitor / name));
        }
    }
    fail(ErrorCode::unavailable, "its driver has no ", *names.begin(), " under ",
         (device / "hwmon").string());
}

}  // namespace

fs::path in_sysfs(const fs::path& relative) {
    const char* root = secure_getenv("BACKPLANE_SYSFS");
    return (root != nullptr && *root != 0 ? root : "/sys") / relative;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
    // The standard iterator ends the process if it runs out of memory.
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (!stream && errno == ENOMEM) throw std::bad_alloc();
    std::vector<fs::path> entries;
    while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
        if (entry->d_name[0] != '.') entries.push_back(folder / entry->d_name);
    }
    std::ranges::sort(entries);
    return entries;
}

std::string line_in(const fs::path& file) {
    std::string line;
    errno = 0;
    std::getline(std::ifstream(file), line);
    return line;
}

std::int64_t number_in(const fs::path& file) {
    const std::string line = line_in(file);
    if (const int cause = errno; line.empty() && cause != 0)
        fail(ErrorCode::unavailable, file.string(), ": ", std::generic_category().message(cause),
             cause == EACCES ? ". Ask for the right to read it" : "");
    std::int64_t number = 0;
    if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc())
        fail(ErrorCode::unavailable, file.string(), " holds no number");
    return number;
}

Telemetry read_gpu_sensors(const std::string& pci_address) {
    if (pci_address.empty())
        return no_sensors("it has no PCI address, under which Linux would show its sensors");
    std::string name = pci_address;
    for (char& digit : name) digit = static_cast<char>(std::tolower(static_cast<unsigned char>(digit)));
    const fs::path device = in_sysfs("bus/pci/devices") / name;
    // Reading a sensor would wake it, or fail.
    if (line_in(device / "power/runtime_status") == "suspended") return no_sensors("it is asleep");
    Telemetry reading;
    sense(reading, {"power"},
          [&] { reading.power_watts = monitored(device, {"power1_average", "power1_input"}) / 1e6; });
    sense(reading, {"energy"}, [&] { reading.energy_joules = monitored(device, {"energy1_input"}) / 1e6; });
    sense(reading, {"temperature"},
          [&] { reading.temperature_celsius = monitored(device, {"temp1_input"}) / 1e3; });
    sense(reading, {"utilization"},
          [&] { reading.utilization = static_cast<double>(number_in(device / "gpu_busy_percent")) / 100; });
    sense(reading, {"memory"}, [&] {
        reading.used_memory_bytes = number_in(device / "mem_info_vram_used");
        reading.total_memory_bytes = number_in(device / "mem_info_vram_total");
    });
    return reading;
}

}  // namespace backplane
