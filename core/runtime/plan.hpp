#pragma once

#include "runtime/buffers.hpp"
#include "runtime/schedule.hpp"

namespace backplane::core {

/// The streams and arenas of plans that run one after another. They outlast the plans, and arenas only grow.
struct Workspace {
    std::map<Place, std::optional<Allocation>> arenas;
    std::uint64_t growths = 0;                           ///< Each moves an arena.
    std::vector<std::shared_ptr<const Device>> devices;  ///< Those of `streams`.
    Streams streams;
    std::map<const Device*, void*> borrowed;  ///< The caller's own streams, behind some of `streams`.

    /// Before the host touches a tensor by any other way than those streams.
    void wait_for_the_caller() const {
        for (const auto& entry : borrowed) streams.at(entry.first)->synchronize();
    }

    /// Plans allocate them again when they next run.
    void release_arenas() {
        arenas.clear();
        ++growths;
    }
};

/// A resolution, prepared for one context. Running it again allocates nothing.
class Plan {
public:
    Plan(Resolution resolution, Workspace& workspace, const Services& services);

    [[nodiscard]] const SymbolValues& symbols() const { return resolution_.symbols; }

    /// Schedules copies and memory for the caller's tensors, unless that is done already.
    void arrange(const BindingLayout& layout);
    /// Leaves no work queued, whether it returns or throws.
    void run(std::span<const DeviceBuffer> inputs, std::span<const DeviceBuffer> outputs,
             const Services& services);

private:
    struct Launch {
        Integers symbols;
        std::unique_ptr<KernelState> state;
        std::vector<DeviceBuffer> inputs;
        std::vector<DeviceBuffer> outputs;
        bool owns_outputs = false;  ///< The kernel has allocated them, and they are not freed yet.
    };

    void grow_arenas();
    void count_kernel_outputs();
    void locate_buffers();
    void perform(const Step& step, const Services& services);
    void copy_or_wait(const Step& step);
    void launch(const Step& step, const Services& services);
    void drain_streams() noexcept;
    void free_kernel_outputs() noexcept;

    Resolution resolution_;
    Workspace& workspace_;
    std::vector<Launch> launches_;  ///< By stage.
    std::optional<BindingLayout> layout_;
    Schedule schedule_;
    std::vector<DeviceBuffer> buffers_;  ///< By slot.
    std::uint64_t growths_seen_ = 0;
    std::deque<Charge> kernel_outputs_;  ///< For those that kernels allocate in each run.
};

}  // namespace backplane::core
