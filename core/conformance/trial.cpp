#include "conformance/trial.hpp"

#include <backplane/graph/builder.hpp>

#include "conformance/tolerances.hpp"

namespace backplane::core::conformance {
namespace {

/// As a weight may lie in a mapped file: at an odd address.
class UnalignedWeight final : public WeightStorage {
public:
    explicit UnalignedWeight(std::span<const std::byte> bytes) : padded_(bytes.size() + 1) {
        std::ranges::copy(bytes, padded_.begin() + 1);
    }

    [[nodiscard]] std::span<const std::byte> bytes() const override { return std::span(padded_).subspan(1); }

private:
    Bytes padded_;
};

}  // namespace

const std::vector<SymbolValues>& trial_sizes() {
    static const std::vector<SymbolValues> all = [] {
        std::vector<SymbolValues> sizes;
        for (const auto& [rows, columns] :
             {std::pair{5, 67}, {0, 3}, {1, 1}, {3, 0}, {2, 7}, {16, 32}, {17, 130}})
            sizes.push_back({{"n", rows}, {"m", columns}});
        return sizes;
    }();
    return all;
}

ValueId Trial::add_source(const Source& source, DataType type, Rig& rig) {
    GraphBuilder build(graph);
    const TensorType tensor{source.type.value_or(type), source.shape};
    if (source.kind == Source::Kind::input) {
        fills.push_back(source.fill);
        return build.input(concatenate("input", graph.inputs.size()), tensor);
    }
    const HostTensor elements = make_tensor(tensor.element, evaluate(tensor.shape, {}), source.fill,
                                            rig.options().precision, rig.random());
    return build.constant(tensor, std::make_shared<UnalignedWeight>(elements.elements->bytes()));
}

void Trial::add_variant(const Variant& variant, Op op, DataType type, Rig& rig) {
    Node node{.op = variant.op.value_or(op), .attributes = variant.attributes, .regions = variant.regions};
    node.origins = {{variant.name, std::string(name_of(node))}};
    for (const Source& source : variant.operands) {
        const bool repeats = source.kind == Source::Kind::the_first_again;
        node.inputs.push_back(repeats ? node.inputs.front() : add_source(source, type, rig));
    }
    for (const ValueId result : GraphBuilder(graph).append(std::move(node))) graph.outputs.push_back(result);
}

Trial Trial::with_sizes(const SymbolValues& symbols) const {
    // Nothing is folded, so that the device still gets the operation if its result is empty.
    Trial fixed = *this;
    fixed.graph.requirements.clear();
    for_each_dim(fixed.graph, [&](Dim& dim) { dim = evaluate(dim, symbols); });
    return fixed;
}

Sample Trial::sample(const SymbolValues& symbols, Rig& rig) const {
    const Precision precision = rig.options().precision;
    Sample drawn{symbols, {}, {}};
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
        const TensorType& type = graph.type(graph.inputs[i]);
        drawn.inputs.push_back(
            make_tensor(type.element, evaluate(type.shape, symbols), fills[i], precision, rig.random()));
    }
    if (!must_fail) drawn.expected = expected_outputs(graph, drawn.inputs, symbols, precision);
    return drawn;
}

std::string Trial::description(const SymbolValues& symbols) const {
    constexpr std::size_t most_listed = 4;
    const std::vector<const Node*> producers = producers_of(graph);
    std::string text = concatenate('\'', name, '\'');
    std::size_t listed = 0;
    for (ValueId value = 0; value < producers.size() && listed <= most_listed; ++value) {
        if (producers[value] != nullptr && producers[value]->op != Op::constant) continue;
        text += listed++ == 0 ? " on " : ", ";
        text += listed > most_listed ? "..."
                                     : concatenate(producers[value] ? "constant " : "", graph.type(value));
    }
    for (const std::string& symbol : symbols_of(graph))
        text += concatenate(", ", symbol, " = ", symbols.at(symbol));
    return text;
}

Trial trial_of(const Variant& variant, Op op, DataType type, Rig& rig) {
    Trial trial{.name = variant.name, .must_fail = variant.must_fail};
    trial.add_variant(variant, op, type, rig);
    return trial;
}

}  // namespace backplane::core::conformance
