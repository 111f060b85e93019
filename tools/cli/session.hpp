#pragma once

#include <chrono>

#include "arguments.hpp"
#include "progress.hpp"

namespace backplane::cli {

/// The runtime that the shared arguments ask for, with its log and the progress bar on standard error.
class Session {
public:
    /// Starts the devices that were named, so that a wrong name is reported once and before any work.
    explicit Session(const SharedArguments& arguments);

    [[nodiscard]] const Runtime& runtime() const { return runtime_; }
    [[nodiscard]] Progress& progress() { return progress_; }

    /// Puts a name before what is logged from now on. Call it only while nothing compiles or runs.
    void log_about(const std::string& subject) { log_prefix_ = subject + ": "; }

    /// Fails unless each device of each list is available.
    void require(const std::vector<std::string>& lists) const;

    /// Its runs end at --timeout.
    [[nodiscard]] Context context_for(const CompiledModel& compiled) const;

    /// These show their progress.
    Model load(const std::filesystem::path& file);
    CompiledModel compile(const Model& model);
    /// It may have to run the model, so --timeout holds for it too.
    void warm_up(Context& context);
    /// Gives `work` a monitor that shows its progress and lets Ctrl-C cancel it.
    void watch(const std::function<void(const Monitor&)>& work);

private:
    const SharedArguments& arguments_;
    Progress progress_;
    std::string log_prefix_;
    Runtime runtime_;
    std::vector<Device> started_;
};

/// Unless a flag or BACKPLANE_ISOLATION asks for another, as for a debugger.
SharedArguments with_isolation(SharedArguments shared, Isolation isolation);

/// The items of "a,b".
std::vector<std::string> device_names(const std::string& list);

/// Those of a list such as "a,b", where a plugin's name stands for all of its devices, whatever their status.
/// An empty list stands for all.
std::vector<HardwareDevice> devices_named(const Runtime& runtime, const std::string& list);

/// The ids of the devices that have kernels of the model.
std::vector<std::string> devices_of(const CompiledModel& compiled);

class Stopwatch {
public:
    [[nodiscard]] double milliseconds() const {
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace backplane::cli
