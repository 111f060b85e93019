#include <unordered_map>

#include "import/node_order.hpp"
#include "import/operators/operators.hpp"
#include "passes/folding_builder.hpp"
#include "passes/passes.hpp"

namespace backplane::core {
namespace {

using namespace lowering;

std::string_view domain_of(const SourceNode& node) {
    return node.domain == "ai.onnx" ? std::string_view() : node.domain;
}

std::optional<Operator> find_operator(const SourceNode& node) {
    if (node.domain == own_domain && parse_op(node.op_type) != Op::other) {
        return Operator{node.op_type, own_operation};
    }
    const auto found = onnx_operators().find({domain_of(node), node.op_type});
    if (found == onnx_operators().end()) return std::nullopt;
    return found->second;
}

/// Reports every kind that is missing at once, each with its first node.
void expect_known_operators(const SourceModel& model) {
    std::set<std::pair<std::string_view, std::string_view>> kinds;
    std::string list;
    for (std::size_t position = 0; position < model.nodes.size(); ++position) {
        const SourceNode& node = model.nodes[position];
        if (find_operator(node) || !kinds.emplace(domain_of(node), node.op_type).second) continue;
        list += concatenate(list.empty() ? "" : ", ", node.op_type, " (domain '",
                            node.domain.empty() ? "ai.onnx" : node.domain, "', node '",
                            origin_of(node, position).name, "')");
    }
    if (kinds.empty()) return;
    fail(ErrorCode::unsupported, "the model uses ",
         kinds.size() == 1 ? "an operator that is" : "operators that are", " not supported: ", list,
         ". The manual's page on ONNX lists those that are.");
}

/// Zero if the model does not import the default domain.
std::int64_t default_opset(const SourceModel& model) {
    auto found = model.opsets.find("");
    if (found == model.opsets.end()) found = model.opsets.find("ai.onnx");
    return found == model.opsets.end() ? 0 : found->second;
}

class ModelLowering final : Surroundings {
public:
    Tensors keep(const SourceNode&, const Tensors& tensors) override { return tensors; }
    Tensors call(const SourceGraph&, const Tensors&) override { refuse("a graph"); }
    Tensor random_state() override { refuse("drawing random numbers"); }
    explicit ModelLowering(const SourceModel& model) : model_(model), opset_(default_opset(model)) {}

    Graph run(const Specialization& specialization) && {
        expect_known_operators(model_);
        const std::vector<std::size_t> order = topological_order(model_);
        for (const Declaration& input : model_.inputs) {
            const auto facts = specialization.find(input.name);
            add_input(input, facts == specialization.end() ? InputFacts() : facts->second);
        }
        for (const std::size_t position : order) {
            const Origin origin = origin_of(model_.nodes[position], position);
            builder_.set_origins({origin});
            const SourceNode& node = model_.nodes[position];
            concerning(origin, [&] {
                if (node.domain == own_domain) return add_node(with_actual_dims(node));
                add_node(node);
            });
        }
        for (const Declaration& output : model_.outputs) add_output(output);
        return remove_dead_nodes(std::move(graph_));
    }

private:
    void add_input(const Declaration& input, const InputFacts& facts) {
        expect(input.element.has_value(), "input '", input.name, "' does not declare its element type");
        const std::optional<Shape>& shape = facts.shape ? facts.shape : input.shape;
        if (!shape) throw NeedsSpecialization(concatenate("input '", input.name, "' declares no shape"), {});
        const TensorType type{*input.element, *shape};
        if (input.shape && input.shape->size() == type.rank()) {
            for (std::size_t axis = 0; axis < type.rank(); ++axis) {
                const std::string* name = (*input.shape)[axis].as_symbol();
                if (name != nullptr) actual_dims_.emplace(*name, type.shape[axis]);
            }
        }
        const ValueId value = builder_.input(input.name, type);
        builder_.set_origins({{input.name, "Input"}});
        define(input.name, facts.elements ? builder_.constant(type, facts.elements) : value);
    }

    /// Our own operations name the declared dimensions, which a specialisation may have replaced.
    [[nodiscard]] SourceNode with_actual_dims(SourceNode node) const {
        for (auto& attribute : node.attributes) {
            auto* texts = std::get_if<std::vector<std::string>>(&attribute.second);
            if (texts == nullptr) continue;
            for (std::string& text : *texts) {
                if (actual_dims_.contains(text)) text = concatenate(actual_dims_.at(text));
            }
        }
        return node;
    }

    void add_node(SourceNode node) {
        node.opset = opset_;
        const Operator entry = *find_operator(node);
        if (node.domain.empty()) expect_opset_from(entry.since);
        std::vector<std::optional<Tensor>> inputs;
        inputs.reserve(node.inputs.size());
        for (const std::string& name : node.inputs) {
            inputs.push_back(name.empty() ? std::nullopt
                                          : std::optional(Tensor(builder_, value_named(name))));
        }
        NodeContext context(builder_, *this, node, std::move(inputs));
        const Tensors results = entry.lower(context);
        context.expect_all_read();
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            if (!context.wants_output(index)) continue;
            if (index >= results.size()) refuse("output ", index, " ('", node.outputs[index], "')");
            if (std::ranges::any_of(results[index].shape(),
                                    [](const Dim& dim) { return is_larger_than(dim, 64); })) {
                throw NeedsSpecialization("its shape is too intricate to keep symbolic", {});
            }
            define(node.outputs[index], results[index].id());
        }
    }

    void add_output(const Declaration& output) {
        builder_.set_origins({{output.name, "Output"}});
        const ValueId value = graph_.outputs.emplace_back(value_named(output.name));
        const DataType computed = builder_.element(value);
        expect(output.element.value_or(computed) == computed, "output '", output.name, "' is declared as ",
               output.element.value_or(computed), ", but the model computes ", computed);
    }

    void expect_opset_from(std::int64_t since) const {
        expect(opset_ != 0, "the model does not say which opset of ONNX it uses");
        if (opset_ >= since && opset_ <= newest_opset) return;
        fail(ErrorCode::unsupported, "the model uses opset ", opset_, ", but opsets ", oldest_opset, " to ",
             newest_opset, " are supported. Convert it with onnx.version_converter.");
    }

    /// An initializer enters the graph where it is first read.
    ValueId value_named(const std::string& name) {
        if (!values_.contains(name)) {
            const ConstantTensor& initializer = model_.initializers.at(name);
            concerning(concatenate("initializer '", name, "'"),
                       [&] { define(name, builder_.constant(initializer.type, initializer.elements)); });
        }
        return values_.at(name);
    }

    /// Folding can give one value several names. It keeps the first.
    void define(const std::string& name, ValueId value) {
        values_.emplace(name, value);
        if (graph_.values[value].name.empty()) graph_.values[value].name = name;
    }

    const SourceModel& model_;
    std::int64_t opset_;
    Substitution actual_dims_;
    Graph graph_;
    FoldingBuilder builder_{graph_};
    std::unordered_map<std::string, ValueId> values_;
};

}  // namespace

Graph lower(const SourceModel& model, const Specialization& specialization) {
    return ModelLowering(model).run(specialization);
}

}  // namespace backplane::core
