#include "runtime/context.hpp"

#include <random>

#include "support/blame.hpp"

namespace backplane::core {

Context::Context(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      inputs_(model_->source().inputs.size()),
      targets_(model_->source().outputs.size()),
      activation_(std::make_unique<Activation>(model_->routine(), state_)),
      executor_(*model_->executor().table()) {
    for (const Carried& carried : model_->routine().scope().carried)
        carried_.emplace_back(carried, model_->home(), model_->logger());
    if (!model_->draws_random_numbers()) return;
    std::random_device entropy;
    state_.random.back() = std::uniform_int_distribution<std::uint64_t>()(entropy);
}

void Context::bind_input(std::string_view name, const SharedTensor& tensor) {
    const std::size_t index = model_->inputs().find(name);
    check_input(model_->source().inputs[index], ValueKind::tensor, {&tensor, 1});
    for (CarriedState& state : carried_) {
        if (state.carried().input != index) continue;
        state.set(*tensor);
        symbols_.reset();
        has_results_ = false;
        return;
    }
    UserValue& input = inputs_[index];
    if (input.kind != ValueKind::tensor || input.tensors.front()->shape != tensor->shape) symbols_.reset();
    input.assign(tensor);
}

void Context::bind_value(std::string_view name, const UserValue& value) {
    if (value.kind == ValueKind::tensor) return bind_input(name, value.tensors.front());
    const std::size_t index = model_->inputs().find(name);
    check_input(model_->source().inputs[index], value.kind, value.tensors);
    inputs_[index] = value;
}

void Context::bind_output(std::string_view name, SharedTensor tensor) {
    const std::size_t index = model_->outputs().find(name);
    if (state_of(&Carried::output, index) != nullptr)
        fail(ErrorCode::invalid_argument, "output '", name, "' is carried to an input, and cannot be bound");
    targets_[index] = std::move(tensor);
    are_targets_separate_ = false;
    has_results_ = false;
}

void Context::output_types(std::span<const char* const> names, bp_tensor_type* types) {
    const Piece* piece = nullptr;
    interruption_.watch([&] { piece = &activation_->prepare(hand_over_inputs(), terms_in_runs()); });
    cut_shapes_.clear();
    for (const char* name : names) {
        const std::size_t index = model_->outputs().find(name);
        auto [element, shape] = activation_->output_type(graph_output_of(*piece, index));
        if (auto cut = model_->buckets().cut_shape(index, symbols_.value()))
            shape = cut_shapes_.emplace_back(std::move(*cut));
        *types++ = {static_cast<bp_data_type>(element), shape.size(), shape.data()};
    }
}

std::size_t Context::graph_output_of(const Piece& piece, std::size_t output) const {
    const std::string& name = model_->source().outputs[output].name;
    if (state_of(&Carried::output, output) != nullptr)
        fail(ErrorCode::unsupported, "output '", name, "' is carried. Read it after a run");
    if (piece.next)
        fail(ErrorCode::unsupported, "only running the model tells the type of output '", name, "'");
    const Reference& result = piece.results[output];
    const auto found = std::ranges::find_first_of(piece.outputs, result.slots);
    if (result.gathers || found == piece.outputs.end())
        fail(ErrorCode::invalid_argument, "output '", name, "' is not a tensor");
    return found - piece.outputs.begin();
}

void Context::warm_up(CompileTerms terms) {
    const EitherCancellation either(terms.services.cancellation, interruption_.cancellation());
    terms.services.cancellation = either.get();
    // A new activation asks for everything again, which is what makes the model keep it.
    activation_ = std::make_unique<Activation>(model_->routine(), state_);
    if (!activation_->reserve(hand_over_inputs(), terms, targets_).next) return;
    const auto random = state_.random;
    std::vector<UserValue> unwanted;
    interruption_.watch([&] { activation_->run(hand_over_inputs(), terms, unwanted); });
    state_.random = random;
}

void Context::run() {
    interruption_.watch([this] { compute(); });
}

void Context::compute() {
    const Span span(model_->runtime().host_log(), OperationKind::run, "run");
    has_results_ = false;
    for (UserValue& result : results_) result.clear();
    if (!carried_.empty()) aim_at_state();
    expect_separate_targets();
    if (model_->buckets().empty()) {
        activation_->run(hand_over_inputs(), terms_in_runs(), results_, targets_);
    } else {
        run_padded();
    }
    deliver_results();
    if (!carried_.empty()) advance_state();
    has_results_ = true;
}

void Context::run_padded() {
    const Buckets& buckets = model_->buckets();
    const SymbolValues& padded = hand_over_inputs();
    std::vector<SharedTensor> targets = targets_;
    for (std::size_t index = 0; index < targets.size(); ++index) {
        if (buckets.cut_shape(index, symbols_.value())) targets[index].reset();
    }
    activation_->run(padded, terms_in_runs(), results_, targets);
    for (std::size_t index = 0; index < results_.size(); ++index) {
        if (const SharedTensor cut =
                buckets.cut_output(index, *results_[index].tensors.front(), symbols_.value()))
            results_[index].assign(cut);
    }
}

void Context::use_stream(const std::shared_ptr<const Device>& device, void* native) {
    if (!model_->runtime().has_opened(*device))
        fail(ErrorCode::invalid_argument, "this ", device->id(),
             " is not the one that the model's runtime has open");
    Workspace& workspace = state_.workspace;
    const auto known = workspace.borrowed.find(device.get());
    if (known != workspace.borrowed.end() && known->second == native) return;
    std::unique_ptr<Stream> stream =
        blaming("using a stream of", device->id(), [&] { return device->provider().borrow_stream(native); });
    // Its plans have the stream before in their schedules.
    activation_ = std::make_unique<Activation>(model_->routine(), state_);
    if (!workspace.streams.contains(device.get())) workspace.devices.push_back(device);
    workspace.streams[device.get()] = std::move(stream);
    workspace.borrowed[device.get()] = native;
}

void Context::use_executor(const bp_executor* executor) {
    const bp_executor given = read_sized(executor != nullptr ? executor : model_->executor().table());
    check_executor(given);
    // Its plans have scratch memory for each thread.
    if (given.threads != executor_.threads)
        activation_ = std::make_unique<Activation>(model_->routine(), state_);
    executor_ = given;
}

void Context::unbind() {
    for (UserValue& input : inputs_) input.clear();
    for (SharedTensor& target : targets_) target.reset();
    for (UserValue& result : results_) result.clear();
    symbols_.reset();
    has_results_ = false;
}

void Context::reset_state() {
    for (CarriedState& state : carried_) state.reset();
    symbols_.reset();
    has_results_ = false;
}

const CarriedState* Context::state_of(std::size_t Carried::* port, std::size_t index) const {
    const auto found = std::ranges::find_if(
        carried_, [&](const CarriedState& state) { return state.carried().*port == index; });
    return found != carried_.end() ? &*found : nullptr;
}

void Context::aim_at_state() {
    const bool knows_types = activation_->prepare(hand_over_inputs(), terms_in_runs()).is_whole();
    for (CarriedState& state : carried_) {
        const std::size_t output = state.carried().output;
        const bool is_cut = model_->buckets().cut_shape(output, symbols_.value()).has_value();
        targets_[output] = knows_types && !is_cut ? std::apply(std::bind_front(&CarriedState::target, &state),
                                                               activation_->output_type(output))
                                                  : nullptr;
    }
}

/// All that can go wrong comes first, so that a failed run leaves the state as it was.
void Context::advance_state() {
    for (CarriedState& state : carried_) {
        const UserValue& result = results_[state.carried().output];
        if (!state.carried().growing_axis)
            check_input(model_->source().inputs[state.carried().input], result.kind, result.tensors);
        state.make_room_for(*result.tensors.front());
    }
    for (CarriedState& state : carried_) {
        UserValue& result = results_[state.carried().output];
        if (state.carried().growing_axis || state.shape() != result.tensors.front()->shape) symbols_.reset();
        state.advance(result.tensors.front());
        result.clear();
        targets_[state.carried().output].reset();
    }
}

const SharedTensor& Context::output(std::string_view name) const {
    const UserValue& value = output_value(name);
    if (value.kind != ValueKind::tensor)
        fail(ErrorCode::invalid_argument, "output '", name, "' is ", kind_text(value.kind),
             ". Ask for it as a value");
    return value.tensors.front();
}

const UserValue& Context::output_value(std::string_view name) const {
    const std::size_t index = model_->outputs().find(name);
    if (const CarriedState* state = state_of(&Carried::output, index); state != nullptr && state->stored()) {
        results_.resize(targets_.size());
        results_[index].assign(state->copy_on_host());
    } else if (!has_results_) {
        fail(ErrorCode::invalid_argument, "output '", name, "' has no value until a run succeeds");
    }
    return results_[index];
}

SymbolValues Context::bind_symbols() {
    for (CarriedState& state : carried_) state.take_back_start();
    const std::vector<Declaration>& declared = model_->source().inputs;
    std::vector<Integers> shapes(inputs_.size());
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        const UserValue& input = inputs_[index];
        if (const CarriedState* state = state_of(&Carried::input, index)) {
            if (state->stored()) shapes[index] = state->shape();
        } else if (input.kind == ValueKind::tensor) {
            shapes[index] = input.tensors.front()->shape;
        } else if (input.kind == ValueKind::nothing && !declared[index].is_optional) {
            fail(ErrorCode::invalid_argument, "input '", declared[index].name, "' has not been given");
        }
    }
    for (CarriedState& state : carried_) {
        if (state.stored()) continue;
        state.start(declared[state.carried().input], bind_input_symbols(declared, shapes));
        shapes[state.carried().input] = state.shape();
    }
    SymbolValues symbols = bind_input_symbols(declared, shapes);
    for (const CarriedState& state : carried_) {
        const Carried& carried = state.carried();
        if (carried.growing_axis) symbols[carried.capacity] = state.stored()->shape[*carried.growing_axis];
    }
    return symbols;
}

const SymbolValues& Context::hand_over_inputs() {
    if (!symbols_) symbols_ = bind_symbols();
    std::ranges::copy(inputs_, activation_->arguments().begin());
    for (const CarriedState& state : carried_)
        activation_->arguments()[state.carried().input].assign(state.stored());
    return model_->buckets().empty() ? *symbols_ : pad_arguments();
}

const SymbolValues& Context::pad_arguments() {
    const Buckets& buckets = model_->buckets();
    padded_symbols_ = buckets.widen(symbols_.value());
    state_.workspace.wait_for_the_caller();
    const std::span<UserValue> arguments = activation_->arguments();
    std::vector<bool> grows(arguments.size());
    for (CarriedState& state : carried_) {
        const Carried& carried = state.carried();
        if (!carried.growing_axis) continue;
        state.pad_to(padded_symbols_.at(carried.capacity));
        arguments[carried.input].assign(state.stored());
        grows[carried.input] = true;
    }
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        if (grows[index] || arguments[index].kind != ValueKind::tensor) continue;
        if (const SharedTensor padded =
                buckets.pad_input(index, *arguments[index].tensors.front(), symbols_.value()))
            arguments[index].assign(padded);
    }
    return padded_symbols_;
}

void Context::expect_separate_targets() {
    const std::vector<Declaration>& declared = model_->source().outputs;
    for (std::size_t index = 0; !are_targets_separate_ && index < targets_.size(); ++index) {
        for (std::size_t earlier = 0; targets_[index] && earlier < index; ++earlier) {
            if (!targets_[earlier] || !overlap(*targets_[earlier], *targets_[index])) continue;
            fail(ErrorCode::invalid_argument, "outputs '", declared[earlier].name, "' and '",
                 declared[index].name, "' are bound to the same memory");
        }
    }
    are_targets_separate_ = true;
}

void Context::deliver_results() {
    // A sequence may hold inputs, and a target may be one of those. So these are copied first.
    for (UserValue& result : results_) {
        if (result.kind != ValueKind::sequence) continue;
        for (SharedTensor& tensor : result.tensors) tensor = copy_on_host(*tensor);
    }
    for (std::size_t index = 0; index < targets_.size(); ++index) {
        UserValue& result = results_[index];
        const std::string& name = model_->source().outputs[index].name;
        if (!targets_[index]) continue;
        if (result.kind != ValueKind::tensor)
            fail(ErrorCode::invalid_argument, "output '", name, "' is bound to a tensor, but is ",
                 kind_text(result.kind));
        SharedTensor& tensor = result.tensors.front();
        if (tensor == targets_[index]) continue;
        expect_fit(name, *targets_[index], tensor->element, tensor->shape);
        copy_tensor(*tensor, *targets_[index]);
        tensor = targets_[index];
    }
}

}  // namespace backplane::core
