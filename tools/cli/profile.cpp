#include "caller.hpp"
#include "commands.hpp"
#include "json.hpp"
#include "profile_report.hpp"
#include "terminal.hpp"
#include "text_file.hpp"

namespace backplane::cli {
namespace {

// The profiling sessions: from opening the file on, and of the timed runs alone.
constexpr const char* whole = "whole";
constexpr const char* runs = "runs";

void record(Session& session, const Subject& subject, const ProfileArguments& arguments) {
    const Runtime& runtime = session.runtime();
    runtime.start_profile(whole);
    Workload workload(session, subject, arguments);
    Caller caller = workload.make_caller();
    workload.place_tensors(caller);
    caller.settle(arguments);
    runtime.start_profile(runs);
    caller.time_runs(arguments, &session.progress());
    runtime.stop_profile(runs);
    runtime.stop_profile(whole);
}

/// They are not kept, since that would change what "auto" means. Returns why any could not be measured.
Settings measure_missing_roofs(Session& session) {
    Settings problems;
    const Profile profile = session.runtime().profile(runs);
    for (const DeviceProfile& device : profile.devices) {
        const auto has_work = [&](const ProfiledOperation& operation) {
            return operation.device == device.device && (operation.flops || operation.moved_bytes);
        };
        if (device.roof || std::ranges::none_of(profile.operations, has_work)) continue;
        try {
            session.watch([&](const Monitor& monitor) {
                measure_roof(session.runtime(), device.device, false, monitor);
            });
        } catch (const Error& error) {
            problems[device.device] = error.what();
        }
    }
    return problems;
}

/// Rates are of the warm runs. Compiling and the peaks of memory are of all.
Profile report_of(const Runtime& runtime, const Settings& roof_problems) {
    Profile report = runtime.profile(runs);
    Profile all = runtime.profile(whole);
    report.compile = std::move(all.compile);
    report.peak_resident_bytes = all.peak_resident_bytes;
    for (DeviceProfile& device : report.devices) {
        const auto same = std::ranges::find(all.devices, device.device, &DeviceProfile::device);
        if (same != all.devices.end()) device.peak_memory_bytes = same->peak_memory_bytes;
        if (roof_problems.contains(device.device)) device.unknown["roof"] = roof_problems.at(device.device);
    }
    return report;
}

}  // namespace

bool profile(const SharedArguments& shared, const ProfileArguments& arguments) {
    const Subject subject = find_subject(arguments.subject, arguments.random);
    std::vector<std::pair<std::string, ProfileFormat>> files = {{arguments.trace_file, ProfileFormat::trace},
                                                                {arguments.html_file, ProfileFormat::html}};
    std::erase_if(files, [](const auto& file) { return file.first.empty(); });
    const auto place_of = [](const std::string& path) {
        return std::filesystem::absolute(path).lexically_normal();
    };
    if (files.size() == 2 && place_of(arguments.trace_file) == place_of(arguments.html_file))
        fail(ErrorCode::invalid_argument, "--trace and --html name the same file");
    for (const auto& [path, format] : files) check_output_file(path, subject.model);

    Session session(shared);
    record(session, subject, arguments);
    const Settings roof_problems = arguments.no_measure ? Settings() : measure_missing_roofs(session);
    session.progress().hide();

    const Profile report = report_of(session.runtime(), roof_problems);
    if (shared.json) {
        print_json(report);
    } else {
        print_profile(report, arguments.top);
    }
    for (const auto& [path, format] : files) {
        write_text_file(path, session.runtime().render_profile(whole, format));
        if (!shared.json) print_line("Wrote " + path);
    }
    return true;
}

}  // namespace backplane::cli
