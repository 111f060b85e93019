#include "profile_report.hpp"

#include <ranges>

#include <fmt/format.h>

#include "arguments.hpp"
#include "sensor_text.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using Operations = std::vector<ProfiledOperation>;

constexpr std::size_t most_minor_rows = 5;

double total_ms(const Operations& operations) {
    double total = 0;
    for (const ProfiledOperation& operation : operations) total += operation.total_ms;
    return total;
}

double per_run(double amount, const Profile& profile) {
    return amount / static_cast<double>(std::max<std::uint64_t>(profile.runs, 1));
}

std::string share_text(double share) {
    return fmt::format("{:5.1f}%", 100 * share);
}

std::string rate_text(std::optional<double> rate) {
    return rate ? number_text(*rate) : unknown;
}

std::string heading_of(const Operations& operations, std::size_t shown, std::string_view noun) {
    const std::string all = counted(operations.size(), noun);
    return shown < operations.size() ? fmt::format("The {} most expensive of {}", shown, all) : all;
}

bool is_the_hosts(const ProfiledOperation& operation) {
    return operation.device == "host";
}

std::string part_text(const ProfiledOperation& operation) {
    return is_the_hosts(operation)
               ? operation.name
               : concatenate(operation.name, " (a part, as ", operation.device, " timed it)");
}

void print_copies(const Profile& profile, std::size_t top) {
    if (profile.copies.empty()) return;
    std::vector<Row> rows = {{"PER RUN", "CALLS", "BYTES", "WHAT"}};
    for (const ProfiledOperation& copy : profile.copies | std::views::take(top)) {
        const auto bytes = static_cast<std::uint64_t>(per_run(copy.moved_bytes.value_or(0), profile));
        rows.push_back({time_text(per_run(copy.total_ms, profile)),
                        number_text(per_run(static_cast<double>(copy.calls), profile)),
                        copy.moved_bytes ? bytes_text(bytes) : "", part_text(copy)});
    }
    print_line();
    print_line("Copies and waits:");
    print_table(rows, "  ");
}

void print_compilation(const Operations& steps, std::size_t top) {
    if (steps.empty()) return;
    std::vector<Row> rows = {{"TIME", "SHARE", "CALLS", "KIND", "WHAT"}};
    Operations whole_steps;
    std::ranges::copy_if(steps, std::back_inserter(whole_steps), is_the_hosts);
    for (const ProfiledOperation& step : steps | std::views::take(top)) {
        rows.push_back({time_text(step.total_ms), share_text(step.share), concatenate(step.calls),
                        name_of_choice(step.kind), part_text(step)});
    }
    print_line();
    print_line(concatenate(heading_of(steps, top, "step"), " of loading and compiling, which took ",
                           time_text(total_ms(whole_steps)), ':'));
    print_table(rows, "  ");
}

void print_device(const DeviceProfile& device, const Profile& profile) {
    std::vector<Row> rows = {
        {"computing", time_text(per_run(device.compute_ms, profile)) + " a run" +
                          (device.timed_by_host ? ", timed by the host: it has no profiler" : "")}};
    const auto add = [&](const char* label, const std::string& figure, const std::string& text) {
        const auto reason = device.unknown.find(figure);
        rows.push_back(
            {label, reason == device.unknown.end() ? text : concatenate(unknown, ": ", reason->second)});
    };
    if (device.unknown.contains("operations")) add("operations", "operations", "");
    add("roof", "roof", roof_text(device.roof.value_or(Roof())));
    add("peak memory", "memory", bytes_text(device.peak_memory_bytes.value_or(0)));
    add("utilisation", "utilization", percent_text(device.utilization));
    add("energy", "energy",
        concatenate(figure_text(per_run(device.energy_joules.value_or(0), profile) * 1000, "mJ"),
                    " a run, at ", figure_text(device.power_watts, "W")));
    add("temperature", "temperature", figure_text(device.temperature_celsius, "°C"));
    print_line();
    print_line(device.device + ", " + name_text(device.name, device.realization) + ':');
    print_table(rows, "  ");
}

}  // namespace

void print_operations(const Profile& profile, std::size_t top) {
    print_line();
    if (profile.operations.empty()) return print_line("No device has reported an operation.");
    std::vector<Row> rows = {
        {"PER RUN", "SHARE", "GFLOP/S", "GB/S", "OF ROOF", "DEVICE", "OPERATION", "NODES"}};
    for (const ProfiledOperation& operation : profile.operations | std::views::take(top)) {
        rows.push_back({time_text(per_run(operation.total_ms, profile)), share_text(operation.share),
                        rate_text(operation.gflops), rate_text(operation.gb_per_s),
                        percent_text(operation.of_roof), operation.device, operation.name,
                        abridged(operation.nodes)});
    }
    print_line(heading_of(profile.operations, top, "operation") + ':');
    print_table(rows, "  ");
}

void print_profile(const Profile& profile, std::size_t top) {
    const double computed_ms = total_ms(profile.operations);
    print_line(fmt::format("{} of {} on average. The operations add up to {}, which is {:.1f}% of that.",
                           counted(profile.runs, "run"), time_text(per_run(profile.run_ms, profile)),
                           time_text(per_run(computed_ms, profile)),
                           profile.run_ms > 0 ? 100 * computed_ms / profile.run_ms : 0));
    print_operations(profile, top);
    const std::size_t minor_rows = top > usual_top ? top : std::min(top, most_minor_rows);
    print_copies(profile, minor_rows);
    print_compilation(profile.compile, minor_rows);
    for (const DeviceProfile& device : profile.devices) print_device(device, profile);
    print_line();
    print_line("Peak memory of the process: " +
               (profile.peak_resident_bytes ? bytes_text(*profile.peak_resident_bytes) : unknown));
}

}  // namespace backplane::cli
