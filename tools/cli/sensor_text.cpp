#include "sensor_text.hpp"

#include <fmt/format.h>

#include "terminal.hpp"

namespace backplane::cli {

std::string figure_text(std::optional<double> figure, std::string_view unit) {
    return figure ? number_text(*figure) + ' ' + std::string(unit) : unknown;
}

std::string percent_text(std::optional<double> share) {
    return share ? fmt::format("{:.0f}%", 100 * *share) : unknown;
}

std::string roof_text(const Roof& roof) {
    return concatenate(figure_text(roof.gflops, "GFLOP/s"), " and ", figure_text(roof.gb_per_s, "GB/s"),
                       roof.threads ? " on " + counted(*roof.threads, "thread") : "");
}

std::string name_text(const std::string& name, Realization realization) {
    if (realization == Realization::hardware) return name;
    return name + (realization == Realization::software ? " (software)" : " (stand-in)");
}

std::string status_text(const HardwareDevice& device) {
    return concatenate(name_of_choice(device.status), device.status_reason.empty() ? "" : ": ",
                       device.status_reason);
}

std::vector<std::string> reasons_text(const std::map<std::string, std::string>& reasons) {
    std::map<std::string, std::vector<std::string>> figures;
    for (const auto& [figure, reason] : reasons) figures[reason].push_back(figure);
    std::vector<std::string> lines;
    lines.reserve(figures.size());
    for (const auto& [reason, names] : figures) lines.push_back(joined(names) + ": " + reason);
    std::ranges::sort(lines);
    return lines;
}

}  // namespace backplane::cli
