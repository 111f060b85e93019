#include "runtime/activation.hpp"

#include "runtime/host_steps.hpp"

namespace backplane::core {
namespace {

/// The device in whose own memory each value is made, if any.
using Makers = std::map<ValueId, std::shared_ptr<const Device>>;

Makers makers_in(const Program& program) {
    Makers makers;
    for (const Stage& stage : program.stages) {
        if (stage.device()->is_on_host()) continue;
        for (const ValueId output : stage.outputs()) makers.emplace(output, stage.device());
    }
    return makers;
}

}  // namespace

Activation::Activation(const Routine& routine, RunState& state, Role role)
    : routine_(routine), state_(state), role_(role), slots_(routine.scope().parameters.size()) {}

Activation::~Activation() {
    while (next_) next_ = std::move(next_->next_);
}

Activation::Emptying::~Emptying() {
    for (auto* values : {&activation.slots_, &activation.operands_, &activation.step_results_}) {
        for (UserValue& value : *values) value.clear();
    }
}

const SharedTensor& Activation::Output::unused_tensor(const Payer& payer) {
    const auto is_unused = [](const SharedTensor& tensor) { return tensor.use_count() <= 1; };
    if (!is_unused(pool[0])) std::swap(pool[0], pool[1]);
    SharedTensor& tensor = pool[0];
    if (tensor.use_count() == 1 && tensor->element == element && tensor->shape == shape &&
        tensor->device == device) {
        // The count is read relaxed, and its last other holder may have been another thread.
        std::atomic_thread_fence(std::memory_order_acquire);
        return tensor;
    }
    tensor.reset();
    return tensor = std::make_shared<const UserTensor>(allocate_tensor(device, element, shape, payer));
}

template <typename Work>
void Activation::with_plan(const SymbolValues& symbols, const CompileTerms& terms, const Work& work) {
    for (;;) {
        try {
            if (!is_planned_for(symbols)) make_plan(symbols, terms);
            return work();
        } catch (const Setback& setback) {
            give_way(setback, terms);
        }
    }
}

void Activation::give_way(const Setback& setback, const CompileTerms& terms) {
    variant_->programs().give_way(*program_, all_symbols_, setback, terms);
    // What the failed plan holds is room for the next.
    plan_.reset();
    program_.reset();
    outputs_.clear();
    for (const SlotId output : variant_->piece().outputs) slots_[output].clear();
    state_.workspace.release_arenas();
}

const Piece& Activation::prepare(const SymbolValues& symbols, const CompileTerms& terms) {
    const Emptying emptying{*this};
    with_plan(symbols, terms, [] {});
    return variant_->piece();
}

const Piece& Activation::reserve(const SymbolValues& symbols, const CompileTerms& terms,
                                 std::span<const SharedTensor> targets) {
    const Emptying emptying{*this};
    with_plan(symbols, terms, [&] {
        const Piece& piece = variant_->piece();
        for (std::size_t index = 0; index < piece.inputs.size(); ++index) {
            const SlotId slot = piece.inputs[index];
            layout_.inputs[index] =
                slot != piece.random_state ? slots_[slot].tensors.front()->place() : nullptr;
        }
        const bool has_targets = piece.is_whole() && !targets.empty();
        for (std::size_t index = 0; index < outputs_.size(); ++index) {
            const bool is_bound = has_targets && targets[index];
            layout_.outputs[index] =
                is_bound ? targets[index]->place() : place_of(outputs_[index].device.get());
        }
        plan_.value().arrange(layout_);
    });
    return variant_->piece();
}

void Activation::run(const SymbolValues& symbols, const CompileTerms& terms, std::vector<UserValue>& results,
                     std::span<const SharedTensor> targets) {
    const SymbolValues* known = &symbols;
    for (Activation* current = this; current != nullptr; current = current->next_.get()) {
        current->run_piece(*known, terms, results, targets);
        known = &current->plan_.value().symbols();
    }
}

bool Activation::is_planned_for(const SymbolValues& symbols) {
    current_types_.clear();
    const std::vector<Parameter>& parameters = routine_.scope().parameters;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
        if (std::holds_alternative<ValueId>(parameters[index])) continue;
        current_types_.push_back(static_cast<std::int64_t>(slots_[index].kind));
        if (slots_[index].kind != ValueKind::tensor) continue;
        const UserTensor& tensor = *slots_[index].tensors.front();
        current_types_.insert(current_types_.end(),
                              {static_cast<std::int64_t>(tensor.element), std::ssize(tensor.shape)});
        current_types_.insert(current_types_.end(), tensor.shape.begin(), tensor.shape.end());
    }
    if (!elements_.empty()) state_.workspace.wait_for_the_caller();
    return plan_ && current_types_ == open_types_ && symbols == given_symbols_ &&
           std::ranges::all_of(elements_, [&](const auto& told) {
               current_elements_.resize(told.second->bytes().size());
               copy_to_host(*slots_[told.first].tensors.front(), current_elements_);
               return std::ranges::equal(current_elements_, told.second->bytes());
           });
}

void Activation::make_plan(const SymbolValues& symbols, const CompileTerms& terms) {
    plan_.reset();
    program_.reset();
    state_.workspace.wait_for_the_caller();
    Choice choice = routine_.choose(arguments(), symbols, terms);
    if (choice.variant != variant_) adopt(std::move(choice.variant));

    const Program& program = *choice.resolution.program;
    const bool is_for_the_caller = routine_.scope().copies_outputs && !next_;
    Makers makers = is_for_the_caller ? Makers() : makers_in(program);
    outputs_.resize(program.output_types.size());
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        outputs_[index].element = program.output_types[index].element;
        outputs_[index].shape = evaluate(program.output_types[index].shape, choice.resolution.symbols);
        outputs_[index].device = makers[program.graph.outputs[index]];
    }
    layout_ = {std::vector<Place>(program.graph.inputs.size()), std::vector<Place>(outputs_.size()),
               std::vector<bool>(outputs_.size())};
    program_ = choice.resolution.program;
    all_symbols_ = choice.resolution.symbols;
    given_symbols_ = symbols;
    open_types_ = current_types_;
    elements_ = std::move(choice.elements);
    for (const auto& told : elements_) current_elements_.reserve(told.second->bytes().size());
    plan_.emplace(std::move(choice.resolution), state_.workspace, terms.services);
}

void Activation::adopt(std::shared_ptr<const Variant> variant) {
    // The activations go first, because the variant owns their routines.
    bodies_.clear();
    next_.reset();
    variant_.reset();
    const Piece& piece = variant->piece();
    for (const std::deque<Routine>& routines : variant->bodies()) {
        auto& activations = bodies_.emplace_back();
        for (const Routine& body : routines)
            activations.push_back(std::make_unique<Activation>(body, state_, Role::body));
    }
    if (variant->next() != nullptr) next_ = std::make_unique<Activation>(*variant->next(), state_, role_);
    if (piece.random_state && !random_state_)
        random_state_ = std::make_shared<const UserTensor>(allocate_tensor(nullptr, DataType::u64, {2}));

    slots_.resize(piece.slot_count);
    readers_.assign(piece.slot_count, 0);
    const auto count = [&](const Reference& reference) {
        for (const SlotId slot : reference.slots) ++readers_[slot];
    };
    for (const HostStep& step : piece.steps) std::ranges::for_each(step.operands, count);
    std::ranges::for_each(piece.results, count);
    variant_ = std::move(variant);
}

void Activation::run_piece(const SymbolValues& symbols, const CompileTerms& terms,
                           std::vector<UserValue>& results, std::span<const SharedTensor> targets) {
    const Emptying emptying{*this};
    terms.services.cancellation.throw_if_requested();
    with_plan(symbols, terms, [&] {
        run_graph(terms.services, variant_->piece().is_whole() ? targets : std::span<const SharedTensor>());
    });
    state_.workspace.wait_for_the_caller();
    const Piece& piece = variant_->piece();

    readers_left_ = readers_;
    for (std::size_t index = 0; index < piece.steps.size(); ++index) run_step(index, terms);
    if (!next_) results.resize(piece.results.size());
    const std::span<UserValue> receivers = next_ ? next_->arguments() : results;
    for (std::size_t index = 0; index < receivers.size(); ++index)
        fetch(piece.results[index], receivers[index]);
}

void Activation::run_graph(const Services& services, std::span<const SharedTensor> targets) {
    const Piece& piece = variant_->piece();
    if (piece.random_state) {
        std::ranges::copy(state_.random, host_address<std::uint64_t>(random_state_->buffer));
        ++state_.random.front();
        slots_[*piece.random_state].assign(random_state_);
    }
    const auto tensor_in = [&](SlotId slot) -> const UserTensor& { return *slots_[slot].tensors.front(); };
    buffers_.clear();
    for (std::size_t index = 0; index < piece.inputs.size(); ++index) {
        layout_.inputs[index] = tensor_in(piece.inputs[index]).place();
        buffers_.push_back(tensor_in(piece.inputs[index]).buffer);
    }
    // What the caller gets is not counted.
    const Payer payer = role_ == Role::body || next_ ? program_->payer : nullptr;
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        Output& output = outputs_[index];
        const UserTensor* target = targets.empty() ? nullptr : targets[index].get();
        if (target != nullptr)
            expect_fit(routine_.scope().outputs[index].name, *target, output.element, output.shape);
        slots_[piece.outputs[index]].assign(target != nullptr ? targets[index] : output.unused_tensor(payer));
        layout_.outputs[index] = tensor_in(piece.outputs[index]).place();
        layout_.overlaps_an_input[index] =
            target != nullptr && std::ranges::any_of(piece.inputs, [&](SlotId input) {
                return overlap(*target, tensor_in(input));
            });
        buffers_.push_back(tensor_in(piece.outputs[index]).buffer);
    }
    const auto is_elsewhere = [&](Place place) { return !state_.workspace.borrowed.contains(place); };
    if (std::ranges::any_of(layout_.inputs, is_elsewhere) ||
        std::ranges::any_of(layout_.outputs, is_elsewhere))
        state_.workspace.wait_for_the_caller();
    Plan& plan = plan_.value();
    plan.arrange(layout_);
    try {
        plan.run(std::span(buffers_).first(piece.inputs.size()),
                 std::span(buffers_).subspan(piece.inputs.size()), services);
    } catch (const Setback& setback) {
        // An input may be overwritten already, and then the run cannot start again.
        if (std::ranges::count(layout_.overlaps_an_input, true) != 0) setback.give_up();
        throw;
    }
}

void Activation::run_step(std::size_t index, const CompileTerms& terms) {
    const HostStep& step = variant_->piece().steps[index];
    operands_.resize(std::max(operands_.size(), step.operands.size()));
    for (std::size_t operand = 0; operand < step.operands.size(); ++operand)
        fetch(step.operands[operand], operands_[operand]);
    perform({step, std::span(operands_).first(step.operands.size()), bodies_[index], plan_.value().symbols(),
             terms, program_->payer},
            step_results_);
    for (std::size_t result = 0; result < step.results.size(); ++result)
        std::swap(slots_[step.results[result]], step_results_[result]);
}

void Activation::fetch(const Reference& reference, UserValue& value) {
    value.clear();
    if (reference.gathers) value.kind = ValueKind::sequence;
    for (const SlotId slot : reference.slots) {
        if (reference.gathers) {
            value.tensors.push_back(slots_[slot].tensors.front());
        } else if (--readers_left_[slot] == 0 && slots_[slot].kind == ValueKind::sequence) {
            std::swap(value, slots_[slot]);
        } else {
            value = slots_[slot];
        }
    }
}

}  // namespace backplane::core
