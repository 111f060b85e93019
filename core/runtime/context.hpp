#pragma once

#include "runtime/activation.hpp"
#include "runtime/carried_state.hpp"
#include "runtime/compiled_model.hpp"

namespace backplane::core {

/// One caller's bindings and working memory. Only `cancel` may be called during another call.
class Context {
public:
    explicit Context(std::shared_ptr<const CompiledModel> model);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    [[nodiscard]] const CompiledModel& model() const { return *model_; }

    void bind_input(std::string_view name, const SharedTensor& tensor);
    void bind_value(std::string_view name, const UserValue& value);
    /// Null leaves the output to the context again.
    void bind_output(std::string_view name, SharedTensor tensor);
    /// For the bound inputs. The shape lasts until the next call.
    std::pair<DataType, std::span<const std::int64_t>> output_type(std::string_view name);
    void warm_up(const CompileTerms& terms);

    void use_stream(const std::shared_ptr<const Device>& device, void* native);
    /// Null means the runtime's.
    void use_executor(const bp_executor* executor);
    [[nodiscard]] Executor executor() const { return Executor(&executor_); }
    void unbind();
    void reset_state();

    void run();
    [[nodiscard]] const SharedTensor& output(std::string_view name) const;
    [[nodiscard]] const UserValue& output_value(std::string_view name) const;

    /// Makes runs end early until `forget_cancellation`.
    void cancel() { is_cancelled_ = true; }
    void forget_cancellation() { is_cancelled_.store(false, std::memory_order_relaxed); }

private:
    [[nodiscard]] CompileTerms terms_in_runs() const {
        return {model_->mode_in_runs(), {executor(), Cancellation(&cancellation_)}, {}};
    }
    /// Gives the activation the inputs, and returns their symbols.
    const SymbolValues& hand_over_inputs();
    const SymbolValues& pad_arguments();
    void run_padded();
    void expect_separate_targets();
    void deliver_results();
    /// Null if the port is not carried.
    [[nodiscard]] const CarriedState* state_of(std::size_t Carried::* port, std::size_t index) const;
    /// The symbols of the bound inputs and of the state, which it starts where there is none.
    SymbolValues bind_symbols();
    void aim_at_state();
    void advance_state();

    std::shared_ptr<const CompiledModel> model_;
    std::vector<UserValue> inputs_;
    std::optional<SymbolValues> symbols_;  ///< Absent when a shape has changed.
    SymbolValues padded_symbols_;
    Integers cut_shape_;                 ///< For `output_type`.
    std::vector<SharedTensor> targets_;  ///< The bound outputs. Null where the caller has bound none.
    bool are_targets_separate_ = true;
    std::vector<CarriedState> carried_;
    mutable std::vector<UserValue> results_;  ///< A carried one is filled in when it is asked for.
    bool has_results_ = false;
    RunState state_;
    std::unique_ptr<Activation> activation_;
    bp_executor executor_;
    std::atomic<bool> is_cancelled_ = false;
    bp_cancellation cancellation_;
};

}  // namespace backplane::core
