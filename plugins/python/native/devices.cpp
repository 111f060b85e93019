#include <atomic>
#include <list>
#include <mutex>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include "bridge.hpp"

namespace backplane::python {
namespace {

/// Keeps messages until Python asks. Taking the GIL to deliver one could deadlock a driver's thread.
class Log {
public:
    void add(LogLevel level, std::string_view message) {
        const std::scoped_lock lock(mutex_);
        if (messages_.size() == most_messages) messages_.pop_front();
        messages_.emplace_back(level, message);
        is_empty_ = false;
    }

    nb::list take() {
        nb::list taken;
        if (is_empty_) return taken;
        for (const auto& [level, message] : take_all())
            taken.append(nb::make_tuple(static_cast<int>(level), to_python(message)));
        return taken;
    }

private:
    using Messages = std::list<std::pair<LogLevel, std::string>>;

    /// A program that only reads sensors, say, never asks.
    static constexpr std::size_t most_messages = 10'000;

    Messages take_all() {
        const LibraryCall call;
        const std::scoped_lock lock(mutex_);
        is_empty_ = true;
        return std::exchange(messages_, {});
    }

    std::mutex mutex_;
    Messages messages_;
    std::atomic<bool> is_empty_ = true;
};

/// Never destroyed, since a runtime may log while the process ends.
Log& the_log() {
    static Log& log = *new Log();
    return log;
}

void make_runtime(Runtime* place, std::size_t threads, const std::vector<std::filesystem::path>& plugin_paths,
                  std::vector<std::string> denied, const std::filesystem::path& cache_folder, bool no_cache,
                  int isolation, int log_level, std::map<std::string, std::uint64_t> memory_caps) {
    RuntimeOptions options{.plugin_paths = {plugin_paths.begin(), plugin_paths.end()},
                           .denied = std::move(denied),
                           .cache_folder = cache_folder,
                           .log = std::bind_front(&Log::add, &the_log()),
                           .threads = threads,
                           .no_cache = no_cache,
                           .memory_caps = std::move(memory_caps)};
    if (log_level != 0) options.log_level = static_cast<LogLevel>(log_level);
    if (isolation != 0) options.isolation = static_cast<Isolation>(isolation);
    new (place) Runtime(options);
}

}  // namespace

void add_devices(nb::module_& module) {
    module.def("take_log", [] { return the_log().take(); });

    nb::class_<Device>(module, "Device").def("details", [](const Device& device) {
        return record_from(bp_device_details, device.get());
    });

    nb::class_<Runtime>(module, "Runtime")
        .def("__init__", make_runtime, Unlocked())
        .def("threads", &Runtime::threads, Unlocked())
        .def("open", &Runtime::open, Unlocked())
        .def("telemetry",
             [](const Runtime& runtime, const std::string& device) {
                 return record_from(bp_runtime_telemetry, runtime.get(), device.c_str());
             })
        .def("measure",
             [](const Runtime& runtime, const std::string& device, bool keep) {
                 return record_from(bp_runtime_measure, runtime.get(), device.c_str(), keep ? 1 : 0, nullptr);
             })
        .def("start_profile", &Runtime::start_profile, Unlocked())
        .def("stop_profile", &Runtime::stop_profile, Unlocked())
        .def("reset_profile", &Runtime::reset_profile, Unlocked())
        .def("profile",
             [](const Runtime& runtime, const std::string& session) {
                 return record_from(bp_runtime_profile, runtime.get(), session.c_str());
             })
        .def(
            "render_profile",
            [](const Runtime& runtime, const std::string& session, int format) {
                return runtime.render_profile(session, static_cast<ProfileFormat>(format));
            },
            Unlocked())
        .def("inventory",
             [](const Runtime& runtime) { return record_from(bp_runtime_inventory, runtime.get()); });
}

}  // namespace backplane::python
