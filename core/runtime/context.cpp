#include "runtime/context.hpp"

namespace backplane::core {

Context::Context(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      inputs_(model_->source().inputs.size()),
      bound_outputs_(model_->source().outputs.size()),
      outputs_(bound_outputs_.size()),
      layout_{std::vector<Place>(inputs_.size()), std::vector<Place>(outputs_.size()),
              std::vector<bool>(outputs_.size())},
      cancellation_{sizeof(bp_cancellation), this, [](void* self) -> std::int32_t {
                        return static_cast<Context*>(self)->is_cancelled_ ? 1 : 0;
                    }} {}

void Context::bind_input(std::string_view name, SharedTensor tensor) {
    const std::size_t index = find_port(model_->source().inputs, name, "input");
    check_input(model_->source().inputs[index], tensor->element, tensor->shape);
    if (!inputs_[index] || inputs_[index]->shape != tensor->shape) plan_.reset();
    inputs_[index] = std::move(tensor);
    is_arranged_ = false;
}

void Context::bind_output(std::string_view name, SharedTensor tensor) {
    const std::size_t index = find_port(model_->source().outputs, name, "output");
    outputs_[index] = tensor;
    bound_outputs_[index] = std::move(tensor);
    is_arranged_ = false;
    has_results_ = false;
}

std::pair<DataType, std::span<const std::int64_t>> Context::output_type(std::string_view name) {
    const std::size_t index = find_port(model_->source().outputs, name, "output");
    const Plan& plan = current_plan();
    return {plan.output_element(index), plan.output_shape(index)};
}

void Context::warm_up(const CompileTerms& terms) {
    make_plan(terms);
}

void Context::run() {
    has_results_ = false;
    Plan& plan = current_plan();
    if (!is_arranged_) arrange();
    provide_outputs();
    plan.run(inputs_, outputs_, services());
    has_results_ = true;
}

const SharedTensor& Context::output(std::string_view name) const {
    const std::size_t index = find_port(model_->source().outputs, name, "output");
    if (!has_results_)
        fail(ErrorCode::invalid_argument, "output '", name, "' has no value until a run succeeds");
    return outputs_[index];
}

Plan& Context::current_plan() {
    if (!plan_ || !plan_->holds_for(inputs_)) make_plan({model_->mode_in_runs(), services(), {}});
    return *plan_;
}

void Context::make_plan(const CompileTerms& terms) {
    plan_.reset();
    is_arranged_ = false;
    std::vector<Integers> shapes;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        if (!inputs_[index]) {
            fail(ErrorCode::invalid_argument, "input '", model_->source().inputs[index].name,
                 "' has not been given");
        }
        shapes.push_back(inputs_[index]->shape);
    }
    plan_.emplace(model_->resolve(shapes, inputs_, terms), workspace_, terms.services);
}

void Context::arrange() {
    const std::vector<Declaration>& declared = model_->source().outputs;
    for (std::size_t index = 0; index < inputs_.size(); ++index)
        layout_.inputs[index] = inputs_[index]->place();
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        const UserTensor* output = bound_outputs_[index].get();
        const auto overlaps = [&](const SharedTensor& other) { return other && overlap(*output, *other); };
        layout_.outputs[index] = output != nullptr ? output->place() : nullptr;
        layout_.overlaps_an_input[index] = output != nullptr && std::ranges::any_of(inputs_, overlaps);
        if (output == nullptr) continue;
        if (output->element != plan_->output_element(index) || output->shape != plan_->output_shape(index)) {
            fail(ErrorCode::invalid_argument, "output '", declared[index].name, "' is bound to ",
                 type_text(output->element, output->shape), ", but for these inputs it is ",
                 type_text(plan_->output_element(index), plan_->output_shape(index)));
        }
        for (std::size_t earlier = 0; earlier < index; ++earlier) {
            if (!overlaps(bound_outputs_[earlier])) continue;
            fail(ErrorCode::invalid_argument, "outputs '", declared[earlier].name, "' and '",
                 declared[index].name, "' are bound to the same memory");
        }
    }
    plan_->arrange(layout_);
    is_arranged_ = true;
}

void Context::provide_outputs() {
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        SharedTensor& output = outputs_[index];
        if (bound_outputs_[index]) continue;
        const DataType element = plan_->output_element(index);
        const Integers& shape = plan_->output_shape(index);
        if (output.use_count() == 1 && output->element == element && output->shape == shape) {
            // The count is read relaxed, and its last other holder may have been another thread.
            std::atomic_thread_fence(std::memory_order_acquire);
            continue;
        }
        output.reset();
        output = std::make_shared<const UserTensor>(allocate_tensor(nullptr, element, shape));
    }
}

}  // namespace backplane::core
