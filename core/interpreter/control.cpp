#include "interpreter/evaluators.hpp"

namespace backplane::core::evaluators {
namespace {

/// The values of one execution of a region.
class RegionRun {
public:
    RegionRun(const Graph& region, std::span<const Operand> arguments, const Evaluation& outer)
        : region_(region), values_(region.values.size()), storage_(region.values.size()) {
        for (std::size_t index = 0; index < arguments.size(); ++index)
            values_[region.inputs[index]] = arguments[index];
        for (const Node& node : region.nodes) compute(node, outer);
    }

    [[nodiscard]] const Operand& output(std::size_t index) const { return values_[region_.outputs[index]]; }

private:
    void compute(const Node& node, const Evaluation& outer) {
        Evaluation evaluation{node, {}, {}, outer.symbols, outer.cancellation};
        for (const ValueId input : node.inputs) evaluation.operands.push_back(values_[input]);
        for (const ValueId output : node.outputs) {
            const TensorType& type = region_.type(output);
            Operand& value = values_[output] = {type.element, evaluate(type.shape, outer.symbols), nullptr};
            if (node.op == Op::constant) {
                value.data = node.weight->bytes().data();
                return;
            }
            storage_[output].resize(evaluate(type.byte_size(), outer.symbols));
            value.data = storage_[output].data();
            evaluation.results.push_back({value.element, value.sizes, storage_[output].data()});
        }
        interpret(evaluation);
    }

    const Graph& region_;
    std::vector<Operand> values_;
    std::vector<std::vector<std::byte>> storage_;
};

template <typename Byte>
std::span<Byte> bytes_of(const TensorView<Byte>& tensor) {
    return {tensor.data, tensor.count() * size_of(tensor.element)};
}

bool holds(const Operand& condition) {
    return *condition.data != std::byte{0};
}

}  // namespace

void branch(const Evaluation& call) {
    const Graph& chosen = call.node.regions[holds(call.operands.front()) ? 0 : 1];
    const RegionRun run(chosen, std::span(call.operands).subspan(1), call);
    for (std::size_t index = 0; index < call.results.size(); ++index)
        std::ranges::copy(bytes_of(run.output(index)), call.results[index].data);
}

void loop(const Evaluation& call) {
    const auto carried = static_cast<std::size_t>(call.node.integer("carried"));
    std::int64_t number = 0;
    std::vector<Operand> arguments = call.operands;
    arguments.front() = {DataType::i64, {}, std::as_bytes(std::span(&number, 1)).data()};
    for (const Result& result : call.results) std::ranges::fill(bytes_of(result), std::byte{0});
    for (std::size_t index = 0; index < carried; ++index)
        std::ranges::copy(bytes_of(arguments[index + 1]), call.results[index].data);

    const std::int64_t trips = call.dims("trips").front();
    std::vector<std::vector<std::byte>> state(carried);
    for (bool goes_on = holds(call.operands.front()); goes_on && number < trips; ++number) {
        call.cancellation.throw_if_requested();
        for (std::size_t index = 0; index < carried; ++index) {
            const auto current = bytes_of(call.results[index]);
            state[index].assign(current.begin(), current.end());
            arguments[index + 1].data = state[index].data();
        }
        const RegionRun run(call.node.regions.front(), arguments, call);
        goes_on = holds(run.output(0));
        for (std::size_t index = 0; index < call.results.size(); ++index) {
            const auto bytes = bytes_of(run.output(index + 1));
            std::ranges::copy(bytes,
                              call.results[index].data + (index < carried ? 0 : number * bytes.size()));
        }
    }
}

}  // namespace backplane::core::evaluators
