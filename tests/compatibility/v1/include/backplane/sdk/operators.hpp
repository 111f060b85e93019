#pragma once

#include <functional>

#include <backplane/graph/builder.hpp>
#include <backplane/sdk/discovery.hpp>
#include <backplane/sdk/operator_library.hpp>
#include <backplane/sdk/pattern_syntax.hpp>

// Custom operators. Providers see one as a node whose `op` is `Op::other` and whose `other_name` is the full
// name. Its one region, if it has any, is its decomposition. A provider that answers `Support::native()` has
// a kernel for it; any other is offered the pieces.

namespace backplane {

/// One node of a custom operator, while the model is imported. Shapes may be symbolic.
class OperatorCall {
public:
    OperatorCall(Graph& graph, std::int64_t version) : graph_(graph), version_(version) {}

    /// The version of the operator's domain that the model imports.
    [[nodiscard]] std::int64_t version() const { return version_; }
    /// With the model's attributes.
    [[nodiscard]] const Node& node() const { return graph_.nodes.back(); }
    [[nodiscard]] std::size_t operand_count() const { return node().inputs.size(); }

    /// For the decomposition's builder.
    [[nodiscard]] ValueId operand(std::size_t index) const {
        rules::expect(index < operand_count(), "input ", index, " is missing");
        return node().inputs[index];
    }
    [[nodiscard]] TensorType type(std::size_t index) const { return graph_.type(operand(index)); }

    /// An operand's elements, if it is a small constant; otherwise null. They may be unaligned.
    [[nodiscard]] Weight constant(std::size_t index) const {
        const Node* producer = producers_of(graph_)[operand(index)];
        return producer != nullptr ? producer->weight : nullptr;
    }

    /// Gives the node an attribute that the model left out, so that kernels always find it.
    void default_attribute(const std::string& name, const AttributeValue& value) {
        graph_.nodes.back().attributes.try_emplace(name, value);
    }

    /// Fails now if the sizes differ. If symbols decide that, the host checks it before each run.
    void require_equal(const Dim& left, const Dim& right, std::string_view what) {
        require_at_most(left, right, concatenate(what, " must be equal, but are ", left, " and ", right));
        require_at_most(right, left, concatenate(what, " must be equal, but are ", left, " and ", right));
    }

    void require_at_most(const Dim& left, const Dim& right, std::string_view complaint) {
        rules::expect(!provably_less(right, left), complaint);
        if (!provably_at_most(left, right)) graph_.requirements.push_back(right - left);
    }

private:
    Graph& graph_;
    std::int64_t version_;
};

/// It needs a shape rule, a decomposition or both. Either throws to refuse a node; the host adds its name.
struct CustomOperator {
    std::string name;  ///< The ONNX domain, a dot and the operator's name, such as "com.example.Swish".
    std::size_t least_operands = 1;
    std::size_t most_operands = least_operands;
    /// Checks the operands and gives the types of the results. Without it, the decomposition decides.
    std::function<std::vector<TensorType>(OperatorCall&)> shape_rule = {};
    /// Builds the results from built-in operations, so that every device can run the operator.
    std::function<std::vector<ValueId>(GraphBuilder&, const OperatorCall&)> decomposition = {};
};

/// Custom operators and fusion rules. A plugin gives them from `HardwareDiscovery::operators`, and a program
/// to `add_operators`.
class Operators final : public OperatorLibrary {
public:
    Operators& add(const CustomOperator& definition) {
        const std::string& name = definition.name;
        if (!definition.shape_rule && !definition.decomposition) {
            fail(ErrorCode::invalid_argument, "operator '", name, "' needs a shape rule or a decomposition");
        }
        if (!operators_.try_emplace(name, definition).second) {
            fail(ErrorCode::invalid_argument, "operator '", name, "' is added twice");
        }
        return *this;
    }

    /// Earlier rules match first.
    Operators& add_rule(FusionRule rule) {
        [[maybe_unused]] const Pattern checked(rule.pattern);
        rules_.push_back(std::move(rule));
        return *this;
    }

    OperatorList list() override {
        OperatorList listed{{}, rules_};
        for (const auto& entry : operators_) listed.operators.push_back(entry.first);
        return listed;
    }

    Graph define(const Graph& call, std::int64_t version) override {
        const auto found =
            call.nodes.empty() ? operators_.end() : operators_.find(name_of(call.nodes.back()));
        if (found == operators_.end()) fail(ErrorCode::not_found, "there is no such operator");
        const CustomOperator& definition = found->second;
        Graph answer = call;
        OperatorCall view(answer, version);
        expect_operands(definition, view.operand_count());

        std::vector<TensorType> results;
        if (definition.shape_rule) results = definition.shape_rule(view);
        if (definition.decomposition) {
            Graph pieces = answer;
            pieces.nodes.pop_back();
            GraphBuilder builder(pieces);
            pieces.outputs = definition.decomposition(builder, view);
            for (std::size_t i = 0; !definition.shape_rule && i < pieces.outputs.size(); ++i) {
                results.push_back(pieces.type(pieces.outputs[i]));
            }
            answer.nodes.back().regions.push_back(std::move(pieces));
        }
        for (TensorType& type : results) answer.outputs.push_back(answer.add_value(std::move(type)));
        answer.nodes.back().outputs = answer.outputs;
        return answer;
    }

private:
    static void expect_operands(const CustomOperator& definition, std::size_t count) {
        rules::expect(count >= definition.least_operands, "it has ", count, " inputs, but needs at least ",
                      definition.least_operands);
        rules::expect(count <= definition.most_operands, "it has ", count, " inputs, but takes at most ",
                      definition.most_operands);
    }

    std::map<std::string, CustomOperator, std::less<>> operators_;
    std::vector<FusionRule> rules_;
};

/// The root of a plugin that has no device: `BACKPLANE_EXPORT_PLUGIN(OperatorsOnly<make_operators>)`. Build
/// it with `backplane_add_plugin(... NO_DEVICES)`.
template <Operators (*make)()>
class OperatorsOnly final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override { return {}; }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t /*index*/) override {
        fail(ErrorCode::not_found, "this plugin has no devices");
    }
    OperatorLibrary* operators() override { return &operators_; }

private:
    Operators operators_ = make();
};

}  // namespace backplane
