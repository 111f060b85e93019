#pragma once

#include <backplane/record_fields.hpp>

// Figures that may be absent, for people.

namespace backplane::cli {

inline constexpr const char* unknown = "unknown";

/// Such as "12.5 W".
std::string figure_text(std::optional<double> figure, std::string_view unit);
std::string percent_text(std::optional<double> share);
std::string roof_text(const Roof& roof);
/// The device's name, with what it is unless that is hardware.
std::string name_text(const std::string& name, Realization realization);
std::string status_text(const HardwareDevice& device);

/// One line for each reason, such as "power, energy: access is denied".
std::vector<std::string> reasons_text(const std::map<std::string, std::string>& reasons);

}  // namespace backplane::cli
