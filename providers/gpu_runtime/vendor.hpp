#pragma once

#include <functional>
#include <memory>

#include <backplane/options.hpp>

#include "codegen/gpu/cuda_cpp.hpp"
#include "codegen/gpu/report.hpp"
#include "common/shared_library.hpp"
#include "gpu_runtime/multiplier.hpp"

namespace backplane::gpu_runtime {

/// What one kernel was compiled to.
struct Binary {
    std::string code;
    codegen::gpu::Resources resources;
};

/// One kind of GPU: what the generator knows of it, and how its kernels are spelt.
struct Architecture {
    codegen::gpu::Target target;
    std::function<std::string(Precision, const codegen::ir::Function&, std::int64_t threads)> print;
};

inline Architecture in_cuda_cpp(const codegen::gpu::Architecture& kind) {
    return {kind.target(), std::bind_front(&codegen::gpu::Architecture::print, kind)};
}

/// A vendor's run-time compiler. Any thread may use it.
class Compiler {
public:
    virtual ~Compiler() = default;

    [[nodiscard]] virtual std::string plugin() const = 0;
    [[nodiscard]] virtual std::string vendor() const = 0;
    [[nodiscard]] virtual std::string version() const = 0;
    /// Fails unless it is the name of an architecture.
    [[nodiscard]] virtual Architecture architecture_named(const std::string& name) const = 0;
    /// Whether its vendor has a `Multiplier`, be it installed or not.
    [[nodiscard]] virtual bool offers_products() const { return false; }
    /// Whether its driver has the functions that capture and replay graphs.
    [[nodiscard]] virtual bool offers_graphs() const { return true; }
    /// `flags` are the caller's.
    [[nodiscard]] virtual Binary compile(const std::string& source, const std::string& architecture,
                                         std::vector<std::string> flags) const = 0;
};

struct DeviceFacts {
    std::string architecture;
    int multiprocessors = 0;
    bool is_integrated = false;
    bool has_pools = false;
    /// Enough for new sizes to find their memory at hand, and little enough to leave the device to others.
    std::uint64_t pool_keeps_bytes = 256 << 20;
    bool borrows_streams = true;  ///< Its stream handles are the ones that callers have.
    DeviceType type = DeviceType::gpu;
    std::string problem = {};  ///< Why it cannot run kernels. It is then only listed.
};

/// Makes a device the calling thread's current one, and gives what restores the one before.
using Entrance = std::function<std::function<void()>()>;

/// A vendor's driver: the functions that all have, and what differs. Any thread may use it.
class Driver : public Functions {
public:
    virtual ~Driver() = default;

    [[nodiscard]] virtual std::string version() const = 0;
    [[nodiscard]] virtual std::string text_of(Result result) const = 0;
    [[nodiscard]] virtual DeviceFacts facts_of(int device) const = 0;
    /// Whether code for the first architecture runs on the second.
    [[nodiscard]] virtual bool runs_on(const std::string& compiled_for, const std::string& device) const = 0;
    /// The device stays open while a copy of the result lives.
    [[nodiscard]] virtual Entrance open(int device) const = 0;
    /// Only if `reaches_peer` says so. Both devices are open, and the stream is of the current one.
    [[nodiscard]] virtual Result copy_from_peer(Address /*to*/, int /*device*/, Address /*from*/,
                                                int /*peer*/, Size /*size*/, Handle /*stream*/) const {
        return no_device;
    }

    // From libraries that the driver can do without.
    virtual void add_details(HardwareDevice& /*device*/) const {}
    /// By default, what Linux shows. One thread at a time calls it.
    [[nodiscard]] virtual Telemetry telemetry(const HardwareDevice& device) const;
    /// For the current device, which must also be current whenever it is used or destroyed. May be null.
    [[nodiscard]] virtual std::unique_ptr<Multiplier> open_multiplier() const { return nullptr; }

    /// Throws an `Error` whose code suits a result that is one. `action` completes "could not".
    void check(Result result, std::string_view action) const;
    /// The driver's own name for the device with this index.
    [[nodiscard]] int number_of(std::uint32_t index) const;
    [[nodiscard]] int read_attribute(int which, int device) const;

    const char* kernel_name = codegen::gpu::cuda_kernel_name;
};

/// What sets one plugin apart. Its functions fail with `ErrorCode::unavailable` if their library is missing.
struct Vendor {
    std::unique_ptr<Driver> (*open_driver)();
    std::unique_ptr<Compiler> (*open_compiler)();
    std::vector<WantedLibrary> libraries;  ///< For `backplane doctor`.
};

/// Whether the device can do nothing more after this result.
bool is_fatal(Result result);

}  // namespace backplane::gpu_runtime
