#include "hip/driver.hpp"

namespace backplane::hip {
namespace {

using gpu_runtime::Address;
using gpu_runtime::Handle;
using gpu_runtime::Result;
using gpu_runtime::Size;

/// The numbers of `hipDeviceAttribute_t`.
enum Attribute : std::uint8_t { is_integrated = 16, multiprocessors = 63, has_pools = 88 };

/// `hipDeviceProp_t` as it was before HIP 6, which the function without a version in its name still fills.
struct alignas(8) Properties {
    std::array<char, 396> before;
    std::array<char, 256> architecture;
    std::array<char, 140> after;
};

class HipDriver final : public gpu_runtime::Driver {
public:
    HipDriver() {
        const SharedLibrary library(wanted_driver());
#define BACKPLANE_FIND(name, cuda, hip, parameters) library.find(name, #hip);
        BACKPLANE_GPU_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
        library.find(error_text_, "hipGetErrorString");
        library.find(properties_, "hipGetDeviceProperties");
        library.find(current_, "hipGetDevice");
        library.find(make_current_, "hipSetDevice");
        library.find(copy_from_peer_, "hipMemcpyPeerAsync");
    }

    [[nodiscard]] std::string version() const override {
        int number = 0;
        check(driver_version(&number), "tell its version");
        return concatenate("HIP ", number / 10'000'000, '.', number / 100'000 % 100, '.', number % 100'000);
    }

    [[nodiscard]] std::string text_of(Result result) const override { return error_text_(result); }

    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override {
        Properties properties{};
        check(properties_(&properties, device), "describe a device");
        // Code that names none of the features after the colon runs with any of them.
        const std::string name = properties.architecture.data();
        return {name.substr(0, name.find(':')), read_attribute(multiprocessors, device),
                read_attribute(is_integrated, device) != 0, read_attribute(has_pools, device) != 0,
                UINT64_MAX};  // With ROCm 7.2, pools that give memory back are reported to lose contents.
    }

    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override {
        return compiled_for == device;
    }

    [[nodiscard]] gpu_runtime::Entrance open(int device) const override {
        return [this, device]() -> std::function<void()> {
            int before = device;
            current_(&before);
            make_current_(device);
            return [this, before] { make_current_(before); };
        };
    }

    [[nodiscard]] Result copy_from_peer(Address to, int device, Address from, int peer, Size size,
                                        Handle stream) const override {
        return copy_from_peer_(to, device, from, peer, size, stream);
    }

private:
    Result (*copy_from_peer_)(Address, int, Address, int, Size, Handle) = nullptr;
    const char* (*error_text_)(Result) = nullptr;
    Result (*properties_)(Properties*, int) = nullptr;
    Result (*current_)(int*) = nullptr;
    Result (*make_current_)(int) = nullptr;
};

}  // namespace

WantedLibrary wanted_driver() {
    return {"the runtime",
            "BACKPLANE_HIP_RUNTIME",
            {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"},
            "Install ROCm"};
}

std::unique_ptr<gpu_runtime::Driver> open_driver() {
    return std::make_unique<HipDriver>();
}

}  // namespace backplane::hip
