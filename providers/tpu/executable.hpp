#pragma once

#include <atomic>
#include <chrono>

#include "tpu/client.hpp"
#include "tpu/tiling.hpp"

namespace backplane::tpu {

/// What XLA has compiled. Any thread may use it.
class Executable {
public:
    /// `options` are encoded.
    static Executable compile(const Client& client, const std::string& module, const std::string& options);
    /// The result is not loaded.
    static Executable compile_for(const Api& api, const PJRT_TopologyDescription* topology,
                                  const std::string& module, const std::string& options);
    static Executable load(const Client& client, std::string_view serialized);

    [[nodiscard]] std::string serialize() const;
    /// XLA's analysis, in bytes for each device. Empty if the library has none.
    [[nodiscard]] std::map<std::string, std::uint64_t> memory() const;
    /// XLA's count for one run on one device, such as "flops" or "bytes accessed".
    [[nodiscard]] std::optional<double> cost(std::string_view name) const;
    [[nodiscard]] Tilings tilings() const;

    /// The first replica's partitions, and then those of the next.
    [[nodiscard]] std::span<PJRT_Device* const> devices() const { return devices_; }

    /// One run on all devices. It waits for them when it goes.
    struct Launch {
        using Time = std::chrono::steady_clock::time_point;

        Launch(const Api& its_api, std::size_t devices) : api(its_api), results(devices) {}
        Launch(const Launch&) = delete;
        Launch& operator=(const Launch&) = delete;
        ~Launch();
        /// Throws the failure of the run.
        void wait();
        /// Has the events note when they become ready, which a later `wait` could not tell.
        void watch();
        /// After `wait`: when the last device had finished.
        [[nodiscard]] Time end() const;

        const Api& api;
        std::vector<std::vector<Owned<PJRT_Buffer>>> results;  ///< By device.
        std::vector<Owned<PJRT_Event>> events;
        Time start = Time::clock::now();
        std::vector<std::shared_ptr<std::atomic<Time>>> ready_at;
    };

    /// `arguments` are by device. Donors use up their buffers, unless their positions are among the `spared`.
    [[nodiscard]] std::unique_ptr<Launch> start(const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                                                const Integers& spared) const;

private:
    Executable(const Api& api, PJRT_Executable* code) : api_(&api), code_(api.own(code)) {}
    Executable(const Api& api, PJRT_LoadedExecutable* loaded);

    const Api* api_;
    Owned<PJRT_LoadedExecutable> loaded_;
    Owned<PJRT_Executable> code_;
    std::span<PJRT_Device* const> devices_;
    std::size_t results_ = 0;
};

}  // namespace backplane::tpu
