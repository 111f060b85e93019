#pragma once

#include "profiler/history.hpp"

namespace backplane::core {

inline constexpr const char* host_name = "host";

/// What the host, or one device, has recorded in a session.
struct Track {
    DeviceProfile device;
    ProfileSummary summary;
    Timeline timeline;
    DeviceHistory history;
};

/// All of a session at one time.
struct Recording {
    std::string session;
    SampleTime start;
    double wall_ms = 0;
    Track host;  ///< Its memory is the process's.
    std::vector<Track> devices;
};

Profile summarize(const Recording& recording);

/// An event in its place on a timeline.
struct Slice {
    const OperationProfile* operation;
    std::int64_t start_ns;  ///< Since the session's start.
    std::int64_t end_ns;
    std::size_t depth;
};

/// One list for each thread, in the order of time. Two of its slices are apart, or one lies inside the other.
std::vector<std::vector<Slice>> lanes_of(const Track& track, SampleTime start);

}  // namespace backplane::core
