#pragma once

#include "runtime/plan.hpp"
#include "runtime/routine.hpp"

namespace backplane::core {

/// What the activations of one context share.
struct RunState {
    Workspace workspace;
    std::array<std::uint64_t, 2> random{};  ///< See `NodeContext::random_state`.
};

/// One context's use of a routine. Running it again for arguments like the last allocates nothing.
class Activation {
public:
    enum class Role : std::uint8_t { model, body };

    Activation(const Routine& routine, RunState& state, Role role = Role::model);
    Activation(const Activation&) = delete;
    Activation& operator=(const Activation&) = delete;
    /// Destroys those that follow it one by one, since there may be thousands.
    ~Activation();

    /// To be filled in before each call of `prepare` or `run`, which empty them again.
    [[nodiscard]] std::span<UserValue> arguments() {
        return std::span(slots_).first(routine_.scope().parameters.size());
    }

    /// Plans the first piece without running it.
    const Piece& prepare(const SymbolValues& symbols, const CompileTerms& terms);
    /// The same, and allocates its working memory, so that a device that lacks it shows now. See `run` for
    /// `targets`.
    const Piece& reserve(const SymbolValues& symbols, const CompileTerms& terms,
                         std::span<const SharedTensor> targets);
    /// Of an output of that piece's graph.
    [[nodiscard]] std::pair<DataType, std::span<const std::int64_t>> output_type(std::size_t index) const {
        return {outputs_[index].element, outputs_[index].shape};
    }

    /// Runs the scope to its end. `targets` is empty, or has for each output null or a tensor to write it to.
    /// Whether that was possible shows in `results`.
    void run(const SymbolValues& symbols, const CompileTerms& terms, std::vector<UserValue>& results,
             std::span<const SharedTensor> targets = {});

private:
    struct Output {
        DataType element;
        Integers shape;
        std::shared_ptr<const Device> device;
        /// Two, because the next iteration of a loop still reads what the last has written.
        std::array<SharedTensor, 2> pool;

        const SharedTensor& unused_tensor(const Payer& payer);
    };

    /// Lets go of all that a call holds, when that ends.
    struct Emptying {
        Activation& activation;
        ~Emptying();
    };

    /// Calls `work` with a plan for the arguments, and after a setback with the next.
    template <typename Work>
    void with_plan(const SymbolValues& symbols, const CompileTerms& terms, const Work& work);
    void give_way(const Setback& setback, const CompileTerms& terms);
    [[nodiscard]] bool is_planned_for(const SymbolValues& symbols);
    void make_plan(const SymbolValues& symbols, const CompileTerms& terms);
    void adopt(std::shared_ptr<const Variant> variant);
    void run_piece(const SymbolValues& symbols, const CompileTerms& terms, std::vector<UserValue>& results,
                   std::span<const SharedTensor> targets);
    void run_graph(const Services& services, std::span<const SharedTensor> targets);
    void run_step(std::size_t index, const CompileTerms& terms);
    void fetch(const Reference& reference, UserValue& value);

    const Routine& routine_;
    RunState& state_;
    Role role_;
    std::vector<UserValue> slots_;

    std::shared_ptr<const Variant> variant_;
    std::vector<std::size_t> readers_;       ///< By slot: how many references name it.
    std::vector<std::size_t> readers_left_;  ///< The last may take a sequence instead of copying it.
    std::vector<std::vector<std::unique_ptr<Activation>>> bodies_;
    std::unique_ptr<Activation> next_;

    // What the plan was made for. An open parameter has its kind, and for a tensor the element and the shape.
    SymbolValues given_symbols_;
    Integers open_types_;
    std::map<std::size_t, Weight> elements_;
    std::shared_ptr<const Program> program_;
    SymbolValues all_symbols_;  ///< With those that choosing the variant has added.
    std::optional<Plan> plan_;

    std::vector<Output> outputs_;
    SharedTensor random_state_;
    BindingLayout layout_;
    // Only their memory lasts from one run to the next.
    Integers current_types_;
    std::vector<std::byte> current_elements_;
    std::vector<DeviceBuffer> buffers_;
    std::vector<UserValue> operands_;
    std::vector<UserValue> step_results_;
};

}  // namespace backplane::core
