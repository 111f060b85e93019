#pragma once

#include "conformance/guarded_buffer.hpp"

namespace backplane::core::conformance {

/// A kernel with its state for one set of shapes. The kernel and its subgraph outlive it.
struct Prepared {
    Prepared(CustomKernel& code, const Graph& subgraph, SymbolValues sizes, const Services& lent);

    CustomKernel& kernel;
    const Graph& graph;
    SymbolValues symbols;
    Services services;
    std::unique_ptr<KernelState> state;
};

/// One execution. Its buffers have guards, and its outputs and scratch start out as poison.
class Launch {
public:
    /// The arrays that the kernel is lent.
    struct Arguments {
        Integers symbols;
        std::vector<DeviceBuffer> inputs;
        std::vector<DeviceBuffer> outputs;
    };

    Launch(const Rig& rig, const Prepared& prepared, HostTensors inputs,
           Placement placement = Placement::device);

    [[nodiscard]] Arguments& arguments() { return arguments_; }
    void start(Stream* stream = nullptr, Cancellation cancellation = Cancellation());
    /// Once the work has ended, even by failing: throws if a guard or an input has changed.
    void expect_no_damage() const;
    /// The outputs, once the work has ended. Also expects no damage.
    [[nodiscard]] HostTensors finish() const;
    /// Starts without a stream, and finishes.
    HostTensors run();

private:
    const Rig& rig_;
    const Prepared& prepared_;
    HostTensors given_;
    Arguments arguments_;
    std::vector<GuardedBuffer> inputs_;
    std::vector<GuardedBuffer> outputs_;
    std::vector<OwnedBuffer> allocated_outputs_;  ///< Instead, if the kernel allocates them.
    std::optional<GuardedBuffer> scratch_;
};

/// Waits for a stream when its scope ends, so that no queued work outlives what was declared before it.
class Drain {
public:
    explicit Drain(Stream* stream) : stream_(stream) {}
    Drain(const Drain&) = delete;
    Drain& operator=(const Drain&) = delete;
    ~Drain();

private:
    Stream* stream_;
};

}  // namespace backplane::core::conformance
