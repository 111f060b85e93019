// Stands in for NVML, with figures that no GPU has.

#include <chrono>
#include <cstdio>

#include "cuda/functions.hpp"
#include "host_code.hpp"
#include "machine.hpp"

using namespace backplane::cuda;

namespace {

constexpr Result not_supported = 3;
constexpr Result not_found = 6;

Result give_text(char* out, unsigned size, const char* text) {
    std::snprintf(out, size, "%s", text);
    return success;
}

/// An instance has no power of its own.
Result give_power(unsigned* out, unsigned milliwatts) {
    *out = milliwatts;
    return stand_in::is("mig") ? not_supported : success;
}

}  // namespace

extern "C" {

Result nvml_initialize() {
    return success;
}
Result nvml_shut_down() {
    return success;
}
Result nvml_own_version(char* out, unsigned size) {
    return give_text(out, size, "stand-in");
}
Result nvml_driver_version(char* out, unsigned size) {
    return give_text(out, size, "stand-in driver");
}
Result nvml_firmware_version(Handle /*device*/, char* out, unsigned size) {
    return give_text(out, size, "stand-in firmware");
}
Result nvml_power_limit(Handle /*device*/, unsigned* milliwatts) {
    return give_power(milliwatts, 2500);
}
Result nvml_power(Handle /*device*/, unsigned* milliwatts) {
    return give_power(milliwatts, 1500);
}

/// That power, since the clock's start.
Result nvml_energy(Handle /*device*/, unsigned long long* millijoules) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now().time_since_epoch();
    *millijoules = static_cast<unsigned long long>(1500 * time.count());
    return stand_in::is("mig") ? not_supported : success;
}
Result nvml_temperature(Handle /*device*/, int /*sensor*/, unsigned* celsius) {
    *celsius = 7;
    return success;
}
Result nvml_utilization(Handle /*device*/, Utilization* percent) {
    *percent = {12, 34};
    return stand_in::is("mig") ? not_supported : success;
}

Result nvml_find_device(const char* uuid, Handle* device) {
    constexpr std::size_t length = 40;
    const std::string_view text = uuid;
    *device = &stand_in::machine();
    return text.size() == length && text.starts_with(stand_in::is("mig") ? "MIG-" : "GPU-") ? success
                                                                                            : not_found;
}

Result nvml_memory(Handle /*device*/, MemoryUse* use) {
    const Size used = stand_in::machine().used_bytes();
    *use = {stand_in::memory_bytes, stand_in::memory_bytes - used, used};
    return success;
}

#pragma GCC visibility push(default)
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a parameter list.
#define EXPORT(name, theirs, parameters) Result theirs parameters __attribute__((alias("nvml_" #name)));
BACKPLANE_NVML_FUNCTIONS(EXPORT)
const char* nvmlErrorString(Result result) {
    return result == not_supported ? "Not Supported" : "Not Found";
}
#pragma GCC visibility pop
}
