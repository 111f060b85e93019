#include "cuda/driver.hpp"

#include "common/once.hpp"
#include "common/sensing.hpp"
#include "cuda/compiler.hpp"
#include "cuda/cublas_lt.hpp"
#include "cuda/nvml.hpp"

namespace backplane::cuda {
namespace {

/// The numbers of `CUdevice_attribute`.
enum Attribute : std::uint8_t {
    multiprocessors = 16,
    is_integrated = 18,
    major_capability = 75,
    minor_capability = 76,
    has_pools = 115
};

/// A library that the plugin can do without. It is opened when it is first asked for.
template <typename Library>
class Optional {
public:
    /// Null if it is missing.
    const Library* get() const {
        opening_.perform([this] {
            try {
                library_.emplace();
            } catch (const Error& error) {
                problem_ = error.what();
            }
        });
        return library_ ? &*library_ : nullptr;
    }

    [[nodiscard]] std::string feature() const {
        const Library* library = get();
        return library != nullptr ? concatenate(Library::name, ' ', library->version())
                                  : concatenate("no ", Library::name, " (", problem_, ')');
    }

private:
    mutable Once opening_;
    mutable std::optional<Library> library_;
    mutable std::string problem_;
};

class CudaDriver final : public gpu_runtime::Driver {
public:
    CudaDriver() {
        const SharedLibrary library(wanted_driver());
#define BACKPLANE_FIND(name, cuda, hip, parameters) library.find(name, #cuda);
        BACKPLANE_GPU_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
        library.find(error_text_, "cuGetErrorString");
        library.find(retain_, "cuDevicePrimaryCtxRetain");
        library.find(release_, "cuDevicePrimaryCtxRelease_v2");
        library.find(push_, "cuCtxPushCurrent_v2");
        library.find(pop_, "cuCtxPopCurrent_v2");
        library.find(copy_from_peer_, "cuMemcpyPeerAsync");
    }

    [[nodiscard]] std::string version() const override {
        int number = 0;
        check(driver_version(&number), "tell its version");
        return concatenate("CUDA ", number / 1000, '.', number % 1000 / 10);
    }

    [[nodiscard]] std::string text_of(Result result) const override {
        const char* text = nullptr;
        return error_text_(result, &text) == gpu_runtime::success ? text : concatenate("error ", result);
    }

    [[nodiscard]] gpu_runtime::DeviceFacts facts_of(int device) const override {
        return {concatenate("sm_", read_attribute(major_capability, device),
                            read_attribute(minor_capability, device)),
                read_attribute(multiprocessors, device), read_attribute(is_integrated, device) != 0,
                read_attribute(has_pools, device) != 0};
    }

    [[nodiscard]] bool runs_on(const std::string& compiled_for, const std::string& device) const override {
        return compute_capability(compiled_for) / 10 == compute_capability(device) / 10 &&
               compute_capability(compiled_for) <= compute_capability(device);
    }

    /// The primary context is the one that the CUDA runtime uses, and with it the host's other libraries.
    [[nodiscard]] gpu_runtime::Entrance open(int device) const override {
        return [this, context = context_of(device)]() -> std::function<void()> {
            if (push_(context.get()) != gpu_runtime::success) return [] {};
            return [this] {
                Handle popped = nullptr;
                pop_(&popped);
            };
        };
    }

    [[nodiscard]] Result copy_from_peer(Address to, int device, Address from, int peer, Size size,
                                        Handle stream) const override {
        return copy_from_peer_(to, context_of(device).get(), from, context_of(peer).get(), size, stream);
    }

    void add_details(HardwareDevice& device) const override {
        // The instances of one GPU have its address, but each has memory of its own.
        if (is_mig_instance(device)) device.pci_address.clear();
        if (const Nvml* nvml = nvml_.get()) nvml->add_details(device);
        device.capability.features.insert(device.capability.features.end(),
                                          {cublas_.feature(), nvml_.feature()});
    }

    [[nodiscard]] Telemetry telemetry(const HardwareDevice& device) const override {
        const Nvml* nvml = nvml_.get();
        return nvml != nullptr ? nvml->telemetry(device) : no_sensors(nvml_.feature());
    }

    [[nodiscard]] std::unique_ptr<gpu_runtime::Multiplier> open_multiplier() const override {
        const CublasLt* library = cublas_.get();
        return library != nullptr ? library->open() : nullptr;
    }

private:
    [[nodiscard]] std::shared_ptr<void> context_of(int device) const {
        Handle retained = nullptr;
        check(retain_(&retained, device), "open the device");
        return {retained, [this, device](Handle) { release_(device); }};
    }

    Optional<CublasLt> cublas_;
    Optional<Nvml> nvml_;
    Result (*copy_from_peer_)(Address, Handle, Address, Handle, Size, Handle) = nullptr;
    Result (*error_text_)(Result, const char**) = nullptr;
    Result (*retain_)(Handle*, int) = nullptr;
    Result (*release_)(int) = nullptr;
    Result (*push_)(Handle) = nullptr;
    Result (*pop_)(Handle*) = nullptr;
};

}  // namespace

WantedLibrary wanted_driver() {
    return {"the driver", "BACKPLANE_CUDA_DRIVER", {"libcuda.so.1"}, "Install the NVIDIA driver"};
}

std::unique_ptr<gpu_runtime::Driver> open_driver() {
    return std::make_unique<CudaDriver>();
}

}  // namespace backplane::cuda
