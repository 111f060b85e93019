#include "profiler/profiler.hpp"

#include <fstream>

#include <unistd.h>

#include <backplane/boundary.hpp>

namespace backplane::core {
namespace {

using Clock = SampleTime::clock;

constexpr std::chrono::milliseconds sensor_interval{100};
constexpr const char* lost = "the device was lost, and with it what it had recorded until then";

HardwareProfiler& profiler_of(const ProfiledDevice& device) {
    HardwareProfiler* own = device.own_profiler();
    return own != nullptr ? *own : device.kernel_times;
}

/// Keeps the message if `work` fails.
template <typename Work>
void noting_failure(std::string& problem, const Work& work) {
    if (StringSink error; guarded(error.sink(), work) != BP_OK) problem = error.take();
}

MemoryInfo process_memory() {
    std::uint64_t size = 0;
    std::uint64_t resident_pages = 0;
    if (!(std::ifstream("/proc/self/statm") >> size >> resident_pages)) return {};
    return {.allocated_bytes = resident_pages * sysconf(_SC_PAGESIZE)};
}

}  // namespace

Profiler::Session& Profiler::session_named(const std::string& name) {
    const auto found = sessions_.find(name);
    if (found == sessions_.end()) fail(ErrorCode::not_found, "no profiling session '", name, "' was started");
    return found->second;
}

bool Profiler::is_running(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    return session_named(name).running_since.has_value();
}

void Profiler::join(Session& session, const std::shared_ptr<ProfiledDevice>& device) {
    if (!device) return;
    const auto [entry, is_new] = session.devices.try_emplace(device->details().id, device->details());
    Attendance& attendance = entry->second;
    if (!is_new && attendance.problem.empty() && attendance.device.lock() != device)
        attendance.problem = lost;
    noting_failure(attendance.problem, [&] {
        profiler_of(*device).start(session.key);
        attendance.device = device;
    });
}

void Profiler::attach(const std::shared_ptr<ProfiledDevice>& device) {
    std::unique_lock lock(mutex_);
    devices_[device->details().id] = device;
    for (auto& [name, session] : sessions_) {
        if (session.running_since) join(session, device);
    }
    if (!sampler_) return;
    lock.unlock();
    sample(true);
}

bool Profiler::resume(const std::string& name) {
    if (!sampler_ || sampler_->is_inherited()) {
        sampler_.reset(new Sampler([this, sensors_read = Clock::now()]() mutable {
            const bool are_due = Clock::now() - sensors_read >= sensor_interval;
            sample(are_due);
            if (are_due) sensors_read = Clock::now();
        }));
    }
    // A new one is added only once nothing can fail.
    decltype(sessions_) made;
    if (!sessions_.contains(name))
        made.emplace(name, Session{concatenate("runtime session ", sessions_made_++), Clock::now()});
    Session& session = made.empty() ? sessions_.at(name) : made.begin()->second;
    if (session.running_since) return false;
    host_->start(session.key);
    sessions_.merge(made);
    session.running_since = Clock::now();
    for (const auto& [id, device] : devices_) join(session, device.lock());
    return true;
}

void Profiler::start(const std::string& session) {
    std::unique_lock lock(mutex_);
    if (!resume(session)) return;
    lock.unlock();
    sample(true);
}

Sampler::Owner Profiler::halt(Session& session) {
    if (!session.running_since) return nullptr;
    session.elapsed += Clock::now() - *std::exchange(session.running_since, std::nullopt);
    host_->stop(session.key);
    for (auto& [id, attendance] : session.devices) {
        attendance.history.pause();
        if (const auto device = attendance.device.lock())
            noting_failure(attendance.problem, [&] { profiler_of(*device).stop(session.key); });
    }
    const auto runs = [](const auto& entry) { return entry.second.running_since.has_value(); };
    return std::ranges::any_of(sessions_, runs) ? nullptr : std::move(sampler_);
}

void Profiler::drop(Session& session) {
    for (const auto& [id, attendance] : session.devices) {
        const auto device = attendance.device.lock();
        // The session then stays, or else the device would record into it for ever.
        if (device && guarded(nullptr, [&] { profiler_of(*device).forget(session.key); }) == BP_OUT_OF_MEMORY)
            throw std::bad_alloc();
    }
    host_->forget(session.key);
}

void Profiler::stop(const std::string& session) {
    if (is_running(session)) sample(true);
    Sampler::Owner ending;
    const std::scoped_lock lock(mutex_);
    ending = halt(session_named(session));
}

void Profiler::forget(const std::string& session) {
    Sampler::Owner ending;
    const std::scoped_lock lock(mutex_);
    ending = halt(session_named(session));
    drop(session_named(session));
    sessions_.erase(session);
}

void Profiler::forget_all() {
    Sampler::Owner ending;
    const std::scoped_lock lock(mutex_);
    ending = std::move(sampler_);
    for (auto entry = sessions_.begin(); entry != sessions_.end(); entry = sessions_.erase(entry)) {
        halt(entry->second);
        drop(entry->second);
    }
}

void Profiler::sample(bool with_sensors) {
    const DeviceSample process{Clock::now(), process_memory()};
    // One that has started since then must not count what came before it.
    const auto for_each_running = [&](const auto& add) {
        const std::scoped_lock lock(mutex_);
        for (auto& [name, session] : sessions_) {
            if (session.running_since && *session.running_since <= process.time) add(session);
        }
    };
    for_each_running([&](Session& session) { session.process.add(process); });
    const auto devices = [&] {
        const std::scoped_lock lock(mutex_);
        return devices_;
    }();
    for (const auto& [id, attached] : devices) {
        const std::shared_ptr<ProfiledDevice> device = attached.lock();
        if (!device) continue;
        DeviceSample sample;
        guarded(nullptr, [&] { sample.memory = device->memory().info(); });
        if (with_sensors) guarded(nullptr, [&] { sample.sensors = device->telemetry(); });
        sample.time = Clock::now();
        for_each_running([&](Session& session) {
            const auto attendance = session.devices.find(id);
            if (attendance != session.devices.end()) attendance->second.history.add(sample);
        });
    }
}

Track Profiler::track_of(const Session& session, const Attendance& attendance, bool with_timeline) const {
    const HardwareDevice& details = attendance.details;
    // Not in one initialiser: GCC 14 destroys a nested aggregate twice if a later member throws.
    Track track{.history = attendance.history};
    track.device = {details.id, details.name, details.realization};
    find_roof_(details, track.device);
    std::string problem = attendance.problem;
    if (const std::shared_ptr<ProfiledDevice> device = attendance.device.lock()) {
        noting_failure(problem, [&] {
            track.device.timed_by_host = device->own_profiler() == nullptr;
            // In this order, the summary has every name of the timeline.
            if (with_timeline) track.timeline = profiler_of(*device).timeline(session.key);
            track.summary = profiler_of(*device).summary(session.key);
        });
    } else if (problem.empty()) {
        problem = lost;
    }
    if (!problem.empty()) track.device.unknown["operations"] = problem;
    return track;
}

Recording Profiler::recording(const std::string& name, bool with_timelines) {
    if (is_running(name)) sample(false);
    const std::scoped_lock lock(mutex_);
    const Session& session = session_named(name);
    const Clock::time_point now = Clock::now();
    const Clock::duration elapsed = session.elapsed + (now - session.running_since.value_or(now));
    Recording recording{name, session.start, std::chrono::duration<double, std::milli>(elapsed).count()};
    recording.host.device.device = host_name;
    if (with_timelines) recording.host.timeline = host_->timeline(session.key);
    recording.host.summary = host_->summary(session.key);
    recording.host.history = session.process;
    for (const auto& [id, attendance] : session.devices) {
        Track track = track_of(session, attendance, with_timelines);
        if (!track.summary.operations.empty() || track.summary.total_ms > 0 ||
            track.device.unknown.contains("operations"))
            recording.devices.push_back(std::move(track));
    }
    return recording;
}

}  // namespace backplane::core
