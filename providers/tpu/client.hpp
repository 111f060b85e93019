#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include <backplane/records.hpp>

#include "common/device_loss.hpp"
#include "tpu/pjrt.hpp"
#include "tpu/stablehlo/writer.hpp"

namespace backplane::tpu {

using stablehlo::Type;

/// A tensor on one device.
struct Array {
    Owned<PJRT_Buffer> buffer;
    Type type;
    PJRT_Device* device;
};

/// A library's devices. Any thread may use it.
class Client {
public:
    /// A TPU serves one client at a time, so all in the process share it until it is lost.
    static std::shared_ptr<Client> open(const Api& api);
    explicit Client(const Api& its_api);

    [[nodiscard]] PJRT_Client* get() const { return client_.get(); }
    [[nodiscard]] std::span<PJRT_Device* const> devices() const { return devices_; }
    [[nodiscard]] PJRT_DeviceDescription* description_of(PJRT_Device* device) const;
    /// The figures that the library has.
    [[nodiscard]] MemoryInfo memory_of(PJRT_Device* device) const;
    /// Row-major, and complete on return.
    void download(const Array& array, std::span<std::byte> to) const;

    /// Calls `work`, which runs programs or moves data. PJRT has no code for a lost device, and a TPU that
    /// halts gives INTERNAL, so any failure that is not the request's own fault counts as the loss of all the
    /// client's devices.
    template <typename Work>
    void use(const Work& work) const {
        expect_not_lost();
        try {
            work();
        } catch (const Error& error) {
            if (error.code() != ErrorCode::internal && error.code() != ErrorCode::unavailable) throw;
            is_lost_ = true;
            fail_as_lost(error.what());
        }
    }
    void expect_not_lost() const {
        if (is_lost_) fail_as_lost("the PJRT library has failed in earlier work");
    }
    [[nodiscard]] bool is_lost() const { return is_lost_; }

    const Api& api;
    /// Programs that span devices must start on all of them in the same order.
    std::mutex launch_order;

private:
    Owned<PJRT_Client> client_;
    std::span<PJRT_Device* const> devices_;
    mutable std::atomic<bool> is_lost_ = false;
};

/// Uploads that are under way. It waits for the rest when it goes.
class Uploads {
public:
    /// Starting one more than `depth` waits for the oldest.
    Uploads(const Client& client, std::size_t depth) : client_(client), depth_(depth) {}
    Uploads(const Uploads&) = delete;
    Uploads& operator=(const Uploads&) = delete;
    ~Uploads();

    /// `owner` keeps the bytes until the library is done with them. The array can be used at once.
    std::shared_ptr<Array> start(const std::byte* bytes, const Type& type, PJRT_Device* device,
                                 std::shared_ptr<const void> owner);
    void wait_until(std::size_t most_left);

private:
    const Client& client_;
    std::size_t depth_;
    std::deque<std::pair<Owned<PJRT_Event>, std::shared_ptr<const void>>> pending_;
};

}  // namespace backplane::tpu
