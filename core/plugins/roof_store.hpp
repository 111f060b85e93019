#pragma once

#include <filesystem>
#include <mutex>

#include <backplane/records.hpp>

namespace backplane::core {

/// What devices were measured to do. Any thread may use it.
class RoofStore {
public:
    /// `folder` may be empty.
    explicit RoofStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// A roof holds for one piece of hardware with one driver.
    std::optional<Roof> find(const HardwareDevice& device);
    void remember(const HardwareDevice& device, const Roof& roof);
    /// For later processes.
    void keep(const HardwareDevice& device, const Roof& roof) const;

private:
    [[nodiscard]] std::filesystem::path file_of(const HardwareDevice& device) const;

    std::filesystem::path folder_;
    std::mutex mutex_;
    std::map<std::string, std::optional<Roof>> known_;  ///< By id.
};

/// Puts the devices that have been measured in the order of their speed, in the places that they have.
void order_by_roof(std::vector<HardwareDevice>& devices);

}  // namespace backplane::core
