#pragma once

#include "runtime/compiled_model.hpp"
#include "runtime/schedule.hpp"

namespace backplane::core {

/// The streams and arenas of one context. They outlast its plans, and arenas only grow.
struct Workspace {
    std::map<Place, std::optional<Allocation>> arenas;
    Streams streams;
};

/// A resolution, prepared for one context. Running it again allocates nothing.
class Plan {
public:
    Plan(Resolution resolution, Workspace& workspace, const Services& services);

    /// Whether the inputs, of the planned shapes, also have the elements that were compiled in.
    [[nodiscard]] bool holds_for(std::span<const SharedTensor> inputs);
    [[nodiscard]] DataType output_element(std::size_t index) const;
    [[nodiscard]] const Integers& output_shape(std::size_t index) const { return output_shapes_[index]; }

    /// Schedules copies and memory for the caller's tensors, unless that is done already.
    void arrange(const BindingLayout& layout);
    /// Leaves no work queued, whether it returns or throws.
    void run(std::span<const SharedTensor> inputs, std::span<const SharedTensor> outputs,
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
    void perform(const Step& step, const Services& services);
    void launch(const Step& step, const Services& services);
    void drain_streams() noexcept;
    void free_kernel_outputs() noexcept;

    Resolution resolution_;
    Workspace& workspace_;
    std::vector<Launch> launches_;  ///< By stage.
    std::vector<Integers> output_shapes_;
    std::optional<BindingLayout> layout_;
    Schedule schedule_;
    std::vector<DeviceBuffer> buffers_;  ///< By slot.
    std::vector<std::byte> current_elements_;
};

}  // namespace backplane::core
