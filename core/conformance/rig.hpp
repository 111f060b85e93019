#pragma once

#include <random>

#include "conformance/check.hpp"
#include "verify/device_run.hpp"

namespace backplane::core::conformance {

using Bytes = std::vector<std::byte>;
using Random = std::mt19937_64;

/// What one check works with: the opened device, and random numbers that depend only on the seed.
class Rig {
public:
    explicit Rig(const Subject& subject);

    /// Lets go of the provider and opens it anew. Its kernels, streams and buffers must be gone.
    void reopen();

    [[nodiscard]] CustomHardwareProvider& provider() const { return *provider_; }
    [[nodiscard]] DeviceMemory& memory() const { return provider_->memory(); }
    [[nodiscard]] const HardwareDevice& device() const { return device_; }
    [[nodiscard]] const HardwareCapability& capability() const { return device_.capability; }
    [[nodiscard]] const CompilationOptions& options() const { return subject_.options; }
    [[nodiscard]] bool is_isolated() const { return subject_.is_isolated; }
    [[nodiscard]] Services services() const { return {subject_.executor}; }
    [[nodiscard]] Suspect suspect() const { return {device_, *provider_, subject_.options}; }
    Random& random() { return random_; }

    /// Never null.
    [[nodiscard]] std::unique_ptr<CustomKernel> compile(const Graph& subgraph) const;

private:
    const Subject& subject_;
    HardwareDevice device_;
    std::shared_ptr<CustomHardwareProvider> provider_;
    Random random_;
};

/// Ends a check as wrong unless `holds`.
template <typename... Parts>
void expect(bool holds, const Parts&... complaint) {
    if (!holds) fail(ErrorCode::mismatch, complaint...);
}

/// Ends a check because the device has nothing of what it is about.
[[noreturn]] void skip(const std::string& reason);

/// Puts `circumstance` before the message of an error of `work`.
void during(const std::string& circumstance, const std::function<void()>& work);

/// The error that `work` ends with, if any.
std::optional<Error> error_of(const std::function<void()>& work);

/// Opens the device for `check`, and turns its errors and `skip` into outcomes.
Outcome outcome_of(const Subject& subject, const std::function<Outcome(Rig&)>& check);

Bytes random_bytes(std::size_t count, Random& random);

/// Says where `actual` first differs.
void expect_same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected,
                       const std::string& what);

}  // namespace backplane::core::conformance
