#include "profiler/recording.hpp"

#include <algorithm>

namespace backplane::core {
namespace {

/// Null for what is only on the timeline.
std::vector<ProfiledOperation>* list_for(OperationKind kind, Profile& profile) {
    switch (kind) {
        case OperationKind::compute: return &profile.operations;
        case OperationKind::copy:
        case OperationKind::wait: return &profile.copies;
        case OperationKind::run:
        case OperationKind::other: return nullptr;
        default: return &profile.compile;
    }
}

ProfiledOperation with_rates(const OperationProfile& measured, const DeviceProfile& device) {
    ProfiledOperation operation{measured, device.device};
    const double nanoseconds = measured.total_ms * 1e6;
    // Of a copy that is queued, the host has only timed the queueing.
    if (nanoseconds <= 0 || measured.kind != OperationKind::compute) return operation;
    if (measured.flops) operation.gflops = *measured.flops / nanoseconds;
    if (measured.moved_bytes) operation.gb_per_s = *measured.moved_bytes / nanoseconds;
    if (device.roof && (operation.gflops || operation.gb_per_s))
        operation.of_roof = std::max(operation.gflops.value_or(0) / device.roof->gflops,
                                     operation.gb_per_s.value_or(0) / device.roof->gb_per_s);
    return operation;
}

/// Returns the time of what it has computed.
double add_operations(const Track& track, Profile& profile) {
    double compute_ms = 0;
    for (const OperationProfile& operation : track.summary.operations) {
        if (auto* list = list_for(operation.kind, profile))
            list->push_back(with_rates(operation, track.device));
        if (operation.kind == OperationKind::compute) compute_ms += operation.total_ms;
    }
    return track.summary.operations.empty() ? track.summary.total_ms : compute_ms;
}

void rank(std::vector<ProfiledOperation>& operations) {
    std::ranges::stable_sort(operations, std::greater(), &ProfiledOperation::total_ms);
    double total_ms = 0;
    for (const ProfiledOperation& operation : operations) {
        if (operation.kind == OperationKind::compute || operation.device == host_name)
            total_ms += operation.total_ms;
    }
    for (ProfiledOperation& operation : operations)
        operation.share = total_ms > 0 ? std::min(operation.total_ms / total_ms, 1.0) : 0;
}

/// Times from a device's clock are placed on the host's only so well, so a slice may have to end early.
void nest(std::vector<Slice>& lane) {
    std::ranges::stable_sort(lane, {},
                             [](const Slice& slice) { return std::pair(slice.start_ns, -slice.end_ns); });
    std::vector<Slice*> open;
    for (Slice& slice : lane) {
        while (!open.empty() &&
               (open.back()->end_ns < slice.end_ns || open.back()->end_ns <= slice.start_ns)) {
            open.back()->end_ns = std::min(open.back()->end_ns, slice.start_ns);
            open.pop_back();
        }
        slice.depth = open.size();
        open.push_back(&slice);
    }
}

}  // namespace

Profile summarize(const Recording& recording) {
    Profile profile{.session = recording.session, .wall_ms = recording.wall_ms};
    add_operations(recording.host, profile);
    for (const OperationProfile& operation : recording.host.summary.operations) {
        if (operation.kind != OperationKind::run) continue;
        profile.runs += operation.calls;
        profile.run_ms += operation.total_ms;
    }
    if (const auto bytes = recording.host.history.memory_bytes.highest())
        profile.peak_resident_bytes = static_cast<std::uint64_t>(*bytes);
    for (const Track& track : recording.devices) {
        DeviceProfile& device = profile.devices.emplace_back(track.device);
        device.compute_ms = add_operations(track, profile);
        track.history.summarize(device);
    }
    for (auto* list : {&profile.operations, &profile.copies, &profile.compile}) rank(*list);
    return profile;
}

std::vector<std::vector<Slice>> lanes_of(const Track& track, SampleTime start) {
    // A plugin's times may be anything, and differences of these cannot overflow.
    constexpr std::int64_t farthest = INT64_MAX / 4;
    const std::int64_t origin = std::chrono::nanoseconds(start.time_since_epoch()).count();
    std::map<std::string_view, const OperationProfile*> operations;
    for (const OperationProfile& operation : track.summary.operations)
        operations.emplace(operation.name, &operation);
    std::map<std::int64_t, std::size_t> lane_of_thread;
    std::vector<std::vector<Slice>> lanes;
    for (const TimelineEvent& event : track.timeline.events) {
        const auto operation = operations.find(event.name);
        if (operation == operations.end()) continue;
        const auto [lane, is_new] = lane_of_thread.emplace(event.thread, lanes.size());
        if (is_new) lanes.emplace_back();
        const std::int64_t begin = std::clamp(event.start_ns, -farthest, farthest) - origin;
        const std::int64_t end = begin + std::clamp<std::int64_t>(event.duration_ns, 0, farthest);
        lanes[lane->second].push_back(
            {operation->second, std::max<std::int64_t>(begin, 0), std::max<std::int64_t>(end, 0), 0});
    }
    std::ranges::for_each(lanes, nest);
    return lanes;
}

}  // namespace backplane::core
