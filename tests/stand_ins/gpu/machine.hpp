#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "blocks.hpp"
#include "gpu_runtime/functions.hpp"

// A GPU for tests. Its addresses cannot be read by the host, and queued work waits until someone waits for
// it.

namespace stand_in {

using namespace backplane::gpu_runtime;

inline constexpr Result invalid_value = 1;
inline constexpr Result invalid_context = 201;
inline constexpr Result illegal_address = 700;
inline constexpr Result launch_failed = 719;
inline constexpr Result capture_unsupported = 900;
inline constexpr int device_count = 2;
/// Owns the pinned memory, which every device reaches.
inline constexpr int host_owner = -1;
inline constexpr Size memory_bytes = Size{8} << 30U;

using Work = std::function<Result()>;

struct Stream {
    std::deque<Work> queue;
    std::optional<std::vector<Work>> captured;
};

struct Event {
    Stream* stream = nullptr;  ///< Until the device reaches it.
    std::optional<std::chrono::steady_clock::time_point> time;
    bool is_timed = true;
};

struct Module {
    void* library;
    Entry entry;
    unsigned most_threads;
    std::vector<unsigned> parameter_sizes;
    std::span<char> shared;
};

class Machine {
public:
    /// Runs `action` alone, unless no device is current or the device is lost.
    Result enter(const Work& action);

    /// Its contents are a pattern, and a guard page follows it.
    Result allocate(Address* address, Size size, int owner);
    Result release(Address address);
    /// Null unless all of the range is in one allocation that the device reaches.
    [[nodiscard]] void* translate(Address address, Size size, int device) const;
    [[nodiscard]] Size used_bytes() const { return used_bytes_; }

    /// Null is the current device's default stream.
    static Stream& stream_of(Handle stream);
    static Result enqueue(Handle stream, Work work);
    /// Runs the stream's work while `is_needed` holds.
    Result advance(Stream& stream, const std::function<bool()>& is_needed = [] { return true; });
    Result launch(const Module& module, StandInIndex grid, unsigned threads, void** parameters,
                  Handle stream);
    /// As when a kernel traps. Only inside `enter`.
    void trap() { fatal_ = launch_failed; }
    /// As when its context is created anew.
    void recover();

    /// The calling thread's devices. The last is current.
    static std::vector<int>& current();
    unsigned warp = 32;

private:
    struct Allocation {
        std::byte* pages;
        Size mapped;
        Size size;
        int owner;
    };

    std::mutex mutex_;
    std::map<Address, Allocation> allocations_;
    Size used_bytes_ = 0;
    Result fatal_ = success;
};

Machine& machine();

}  // namespace stand_in
