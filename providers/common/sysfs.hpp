#pragma once

#include <filesystem>

#include <backplane/records.hpp>

// The sensors that Linux shows as files.

namespace backplane {

/// A path under /sys, or under BACKPLANE_SYSFS, for a container that has the host's mounted elsewhere.
std::filesystem::path in_sysfs(const std::filesystem::path& relative);

/// In the order of their names. None if the folder cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// The first line. Empty if the file cannot be read.
std::string line_in(const std::filesystem::path& file);

/// The number that a file holds. Throws an `Error` that names the file and the cause.
std::int64_t number_in(const std::filesystem::path& file);

/// What `amdgpu` shows of the GPU at a PCI address, as do other drivers in part.
Telemetry read_gpu_sensors(const std::string& pci_address);

}  // namespace backplane
