#pragma once

#include <memory>
#include <span>

#include <backplane/sdk/memory.hpp>
#include <backplane/sdk/services.hpp>

namespace backplane {

/// What a kernel works out once for one caller and one set of shapes: offsets, recorded commands.
/// It serves one execution at a time, and is destroyed before its kernel.
class KernelState {
public:
    virtual ~KernelState() = default;

    /// Working memory that the host lends to each execution. Its contents do not last.
    std::uint64_t scratch_bytes = 0;
};

struct Execution {
    std::span<const std::int64_t> symbols;  ///< In the order of `symbols_of(subgraph)`.
    std::span<const DeviceBuffer> inputs;
    /// They overlap neither inputs nor each other. With `HardwareCapability::allocates_outputs` only
    /// their sizes are set: the kernel fills them in, and the host frees them through `DeviceMemory`.
    std::span<DeviceBuffer> outputs;
    DeviceBuffer scratch{};
    KernelState* state = nullptr;  ///< From `prepare`, for the same symbols and number of threads.
    Stream* stream = nullptr;      ///< If set, the work may be queued on it; if not, it ends in the call.
    Services services;
    /// Empty, or by input: non-zero if nobody reads it afterwards, so that the kernel may use up its memory.
    std::span<const std::uint8_t> expiring = {};
};

/// A compiled subgraph. Any thread may call any method, also at the same time.
class CustomKernel {
public:
    virtual ~CustomKernel() = default;

    virtual void execute(const Execution& execution) = 0;

    /// Called when a caller's shapes change, never in a steady state. May return null.
    virtual std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> /*symbols*/,
                                                 const Services& /*services*/) {
        return nullptr;
    }
    /// Does now whatever compiling or loading these shapes would otherwise need in a run.
    virtual void warm_up(std::span<const std::int64_t> /*symbols*/, const Services& /*services*/) {}

    /// Device memory that the kernel itself holds, such as packed weights.
    [[nodiscard]] virtual std::optional<std::uint64_t> memory_use() const { return std::nullopt; }
    /// The host fills in what it knows itself (signatures, operations, compile time) where it is absent.
    [[nodiscard]] virtual KernelInfo info() const { return {}; }
    /// Times from the device's own clock. If absent, the host reports what its clock saw.
    [[nodiscard]] virtual std::optional<KernelStats> statistics() const { return std::nullopt; }
    /// Bytes for `CustomHardwareProvider::deserialize`.
    [[nodiscard]] virtual std::vector<std::byte> serialize() const {
        fail(ErrorCode::unsupported, "this provider cannot serialise its kernels");
    }
    /// For a plugin whose manifest says "exports", of a kernel that its `create_compiler` made of a whole
    /// model.
    [[nodiscard]] virtual ExportedFiles export_files() const {
        fail(ErrorCode::unsupported, "this provider cannot export its kernels");
    }
};

}  // namespace backplane
