#include "interpreter/evaluators.hpp"
#include "interpreter/interpretation.hpp"

namespace backplane::core::evaluators {
namespace {

template <typename Byte>
std::span<Byte> bytes_of(const TensorView<Byte>& tensor) {
    return {tensor.data, tensor.count() * size_of(tensor.element)};
}

HostTensors copies_of(std::span<const Operand> operands) {
    HostTensors copies;
    copies.reserve(operands.size());
    for (const Operand& operand : operands)
        copies.push_back({operand.element, operand.sizes, copy_to_weight(bytes_of(operand))});
    return copies;
}

bool holds(const Operand& condition) {
    return *condition.data != std::byte{0};
}

void run_region(const Evaluation& call, const Graph& region, std::span<const Operand> arguments,
                const Evaluator& evaluator) {
    const HostTensors outputs =
        interpret_outputs(region, copies_of(arguments), call.symbols, call.cancellation, evaluator);
    for (std::size_t index = 0; index < outputs.size(); ++index)
        std::ranges::copy(outputs[index].elements->bytes(), call.results[index].data);
}

}  // namespace

void branch(const Evaluation& call) {
    const Graph& chosen = call.node.regions[holds(call.operands.front()) ? 0 : 1];
    run_region(call, chosen, std::span(call.operands).subspan(1), interpret);
}

void custom(const Evaluation& call, const std::function<void(const Evaluation&)>& evaluator) {
    if (call.node.regions.empty())
        fail(ErrorCode::unsupported, "'", call.node.other_name, "' has no decomposition");
    run_region(call, call.node.regions.front(), call.operands, evaluator);
}

void loop(const Evaluation& call) {
    const auto carried = static_cast<std::size_t>(call.node.integer("carried"));
    const std::int64_t trips = call.dims("trips").front();
    for (const Result& result : call.results) std::ranges::fill(bytes_of(result), std::byte{0});
    HostTensors arguments = copies_of(call.operands);
    bool goes_on = holds(call.operands.front());
    for (std::int64_t number = 0; goes_on && number < trips; ++number) {
        call.cancellation.throw_if_requested();
        arguments.front() = {DataType::i64, {}, copy_to_weight<std::int64_t>({&number, 1})};
        const HostTensors outputs =
            interpret_outputs(call.node.regions.front(), arguments, call.symbols, call.cancellation);
        goes_on = holds(outputs.front().view());
        std::copy_n(outputs.begin() + 1, carried, arguments.begin() + 1);
        for (std::size_t index = carried; index < call.results.size(); ++index) {
            const auto row = outputs[index + 1].elements->bytes();
            std::ranges::copy(row, call.results[index].data + (number * row.size()));
        }
    }
    for (std::size_t index = 0; index < carried; ++index)
        std::ranges::copy(arguments[index + 1].elements->bytes(), call.results[index].data);
}

}  // namespace backplane::core::evaluators
