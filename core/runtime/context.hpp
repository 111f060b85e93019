#pragma once

#include "runtime/plan.hpp"

namespace backplane::core {

/// One caller's bindings and working memory. Only `cancel` may be called during another call.
class Context {
public:
    explicit Context(std::shared_ptr<const CompiledModel> model);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;

    [[nodiscard]] const CompiledModel& model() const { return *model_; }

    void bind_input(std::string_view name, SharedTensor tensor);
    /// Null leaves the output to the context again.
    void bind_output(std::string_view name, SharedTensor tensor);
    /// For the bound inputs. The shape lasts until the next call.
    std::pair<DataType, std::span<const std::int64_t>> output_type(std::string_view name);
    void warm_up(const CompileTerms& terms);

    void run();
    [[nodiscard]] const SharedTensor& output(std::string_view name) const;

    /// Makes runs end early until `forget_cancellation`.
    void cancel() { is_cancelled_ = true; }
    void forget_cancellation() { is_cancelled_.store(false, std::memory_order_relaxed); }

private:
    [[nodiscard]] Services services() const { return {model_->executor(), Cancellation(&cancellation_)}; }
    Plan& current_plan();
    void make_plan(const CompileTerms& terms);
    void arrange();
    void provide_outputs();

    std::shared_ptr<const CompiledModel> model_;
    std::vector<SharedTensor> inputs_;
    std::vector<SharedTensor> bound_outputs_;  ///< Null where the caller has bound none.
    std::vector<SharedTensor> outputs_;        ///< Those that runs write: the caller's, or our own.
    bool has_results_ = false;
    bool is_arranged_ = false;
    BindingLayout layout_;
    Workspace workspace_;
    std::optional<Plan> plan_;
    std::atomic<bool> is_cancelled_ = false;
    bp_cancellation cancellation_;
};

}  // namespace backplane::core
