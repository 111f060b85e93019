#pragma once

#include <backplane/sdk/memory.hpp>

#include "profiler/recording.hpp"
#include "profiler/sampler.hpp"
#include "profiler/span.hpp"

namespace backplane::core {

/// What the profiler asks of a started device. Any thread may call any method.
class ProfiledDevice {
public:
    virtual ~ProfiledDevice() = default;

    [[nodiscard]] virtual const HardwareDevice& details() const = 0;
    [[nodiscard]] virtual DeviceMemory& memory() const = 0;
    [[nodiscard]] virtual Telemetry telemetry() const = 0;
    /// Null if its provider has none.
    [[nodiscard]] virtual HardwareProfiler* own_profiler() const = 0;

    /// The host times whole kernels here instead.
    mutable HostTimerProfiler kernel_times;
};

/// A runtime's profiling sessions: the host's own work, that of every device, and samples of their memory and
/// sensors. Any thread may call any method. A device's failure is noted in the session, and never thrown.
class Profiler {
public:
    /// Sets a device's roof, or the reason why it has none.
    using RoofFinder = std::function<void(const HardwareDevice&, DeviceProfile&)>;

    explicit Profiler(RoofFinder find_roof) : find_roof_(std::move(find_roof)) {}

    /// For `Span`s. It may outlive this.
    [[nodiscard]] const std::shared_ptr<HostTimerProfiler>& host() const { return host_; }
    /// It takes the place of an earlier one with its id, and joins the sessions that are running.
    void attach(const std::shared_ptr<ProfiledDevice>& device);

    void start(const std::string& session);
    void stop(const std::string& session);
    void forget(const std::string& session);
    void forget_all();
    /// It waits for no sensor, so a session that is running has their figures up to their latest reading.
    [[nodiscard]] Recording recording(const std::string& session, bool with_timelines);

private:
    /// One device in one session.
    struct Attendance {
        HardwareDevice details;
        std::weak_ptr<ProfiledDevice> device;  ///< Once its profiler has the session.
        std::string problem;
        DeviceHistory history;
    };

    struct Session {
        std::string key;  ///< Its name in the devices' profilers, which no other ever has.
        SampleTime start;
        std::optional<SampleTime> running_since;
        SampleTime::duration elapsed{};
        DeviceHistory process;
        std::map<std::string, Attendance> devices;
    };

    /// Takes the lock. The others here expect it to be held, unless they say otherwise.
    [[nodiscard]] bool is_running(const std::string& name);
    Session& session_named(const std::string& name);
    /// False if it was running already.
    bool resume(const std::string& name);
    static void join(Session& session, const std::shared_ptr<ProfiledDevice>& device);
    /// Returns the sampler if no session needs it any more. It must end without the lock.
    Sampler::Owner halt(Session& session);
    void drop(Session& session);
    /// Adds to the sessions that are running. Call it without the lock, since a device may be slow to answer.
    void sample(bool with_sensors);
    [[nodiscard]] Track track_of(const Session& session, const Attendance& attendance,
                                 bool with_timeline) const;

    RoofFinder find_roof_;
    std::shared_ptr<HostTimerProfiler> host_ = std::make_shared<HostTimerProfiler>();
    ImportListener listener_{*host_};
    std::mutex mutex_;
    std::map<std::string, std::weak_ptr<ProfiledDevice>> devices_;
    std::map<std::string, Session> sessions_;
    std::uint64_t sessions_made_ = 0;
    Sampler::Owner sampler_;  ///< Last, so that it ends first.
};

}  // namespace backplane::core
