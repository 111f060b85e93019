#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

namespace backplane::core {

class Device;

/// Keeps what a runtime holds on one piece of hardware under a cap. Any thread may call any method.
class MemoryBudget {
public:
    /// `name` is the id of one of the devices that share it.
    MemoryBudget(std::string name, std::uint64_t cap) : name_(std::move(name)), cap_(cap) {}

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::uint64_t cap() const { return cap_; }
    [[nodiscard]] std::uint64_t counted() const { return counted_; }

    /// Counts `bytes` and returns 0 if they fit. If not, returns how many are too many.
    [[nodiscard]] std::uint64_t try_to_count(std::uint64_t bytes);
    void refund(std::uint64_t bytes) { counted_ -= bytes; }

private:
    std::string name_;
    std::uint64_t cap_;
    std::atomic<std::uint64_t> counted_ = 0;
};

/// Bytes that count towards a device's cap, if it has one, for as long as this lives. Any thread may call it.
class Charge {
public:
    /// `device` may be null, or else outlives this.
    explicit Charge(const Device* device, std::uint64_t bytes = 0) : device_(device) { set(bytes); }
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge();

    /// Throws `out_of_memory`, and stays as it was, if the cap does not allow it.
    void set(std::uint64_t bytes);

private:
    const Device* device_;
    std::mutex mutex_;
    std::uint64_t bytes_ = 0;
};

}  // namespace backplane::core
