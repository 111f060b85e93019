#pragma once

#include <backplane/backplane.h>

#include "runtime/activation.hpp"
#include "runtime/carried_state.hpp"
#include "runtime/compiled_model.hpp"
#include "runtime/interruption.hpp"

namespace backplane::core {

/// One caller's bindings and working memory. During a call, another thread may only cancel it.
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
    /// See `bp_context_output_types`.
    void output_types(std::span<const char* const> names, bp_tensor_type* types);
    void warm_up(CompileTerms terms);

    void use_stream(const std::shared_ptr<const Device>& device, void* native);
    /// Null means the runtime's.
    void use_executor(const bp_executor* executor);
    [[nodiscard]] Executor executor() const { return Executor(&executor_); }
    void unbind();
    void reset_state();

    void run();
    [[nodiscard]] const SharedTensor& output(std::string_view name) const;
    [[nodiscard]] const UserValue& output_value(std::string_view name) const;

    [[nodiscard]] Interruption& interruption() { return interruption_; }

private:
    [[nodiscard]] CompileTerms terms_in_runs() const {
        return {model_->mode_in_runs(), {executor(), interruption_.cancellation()}, {}};
    }
    /// Gives the activation the inputs, and returns their symbols.
    const SymbolValues& hand_over_inputs();
    const SymbolValues& pad_arguments();
    /// The position among the graph's outputs of one that is a tensor.
    [[nodiscard]] std::size_t graph_output_of(const Piece& piece, std::size_t output) const;
    void compute();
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
    std::vector<Integers> cut_shapes_;   ///< For `output_types`.
    std::vector<SharedTensor> targets_;  ///< The bound outputs. Null where the caller has bound none.
    bool are_targets_separate_ = true;
    std::vector<CarriedState> carried_;
    mutable std::vector<UserValue> results_;  ///< A carried one is filled in when it is asked for.
    bool has_results_ = false;
    RunState state_;
    std::unique_ptr<Activation> activation_;
    bp_executor executor_;
    Interruption interruption_;
};

}  // namespace backplane::core
