#include "import/iteration_forms.hpp"

#include "import/messages.hpp"

namespace backplane::core {
namespace {

using Names = std::vector<std::string>;

constexpr std::int64_t spelling_opset = 18;
constexpr std::int64_t first_unbatched_scan = 9;

/// Writes the nodes that stand for one of the user's.
class Spelling {
public:
    Spelling(const SourceNode& node, std::size_t& counter) : node_(node), counter_(counter) {}

    void scan(std::vector<SourceNode>& into) const {
        expect_only({"body", "num_scan_inputs", "scan_input_axes", "scan_input_directions",
                     "scan_output_axes", "scan_output_directions"});
        const SourceGraph& step = body_for(node_.inputs.size());
        const std::size_t states = state_count(node_.inputs.size());
        const Names scanned(node_.inputs.begin() + static_cast<std::ptrdiff_t>(states), node_.inputs.end());
        const Integers axes = list("scan_input_axes", scanned.size());
        const Integers directions = list("scan_input_directions", scanned.size());
        const Integers result_axes = list("scan_output_axes", step.outputs.size() - states);
        const Integers result_directions = list("scan_output_directions", result_axes.size());

        const std::string length = fresh();
        into.push_back(helper("Length", scanned, length, {{"axes", axes}}));
        SourceGraph body = loop_body(step);
        body.inputs.resize(2 + states);
        for (std::size_t index = 0; index < scanned.size(); ++index) {
            body.nodes.push_back(helper("Row", {scanned[index], body.inputs[0].name},
                                        step.inputs[states + index].name,
                                        {{"axis", axes[index]}, {"reversed", directions[index]}}));
        }
        Names operands{length, ""};
        operands.insert(operands.end(), node_.inputs.begin(), node_.inputs.end() - std::ssize(scanned));
        Names results = node_.outputs;
        for (std::size_t index = states; index < results.size(); ++index) {
            results[index] = fresh();
            into.push_back(helper(
                "Arrange", {results[index]}, node_.outputs[index],
                {{"axis", result_axes[index - states]}, {"reversed", result_directions[index - states]}}));
        }
        into.push_back(with_body("Loop", operands, results, std::move(body)));
    }

    /// Opset 8 scans each entry of a batch, perhaps for a length of its own.
    void batched_scan(std::vector<SourceNode>& into) const {
        expect_only({"body", "num_scan_inputs", "directions"});
        expect(!node_.inputs.empty(), "it has no inputs");
        const bool has_lengths = !node_.inputs.front().empty();
        const Names batched(node_.inputs.begin() + (has_lengths ? 0 : 1), node_.inputs.end());
        const SourceGraph& step = body_for(node_.inputs.size() - 1);
        const std::size_t states = state_count(step.inputs.size());

        SourceGraph entry;
        for (std::size_t index = 0; index < batched.size(); ++index) entry.inputs.push_back({fresh()});
        Names operands;
        for (std::size_t index = 0; index < step.inputs.size(); ++index) {
            const std::string& whole = entry.inputs[index + (has_lengths ? 1 : 0)].name;
            operands.push_back(has_lengths && index >= states ? fresh() : whole);
            if (operands.back() != whole)
                entry.nodes.push_back(helper("Shorten", {whole, entry.inputs.front().name}, operands.back()));
        }
        Names results;
        for (std::size_t index = 0; index < step.outputs.size(); ++index) {
            results.push_back(fresh());
            entry.outputs.push_back({index >= states ? fresh() : results.back()});
            if (index < states) continue;
            entry.nodes.push_back(
                helper("Lengthen", {results.back(), entry.inputs.back().name}, entry.outputs.back().name));
        }
        SourceNode& inner = entry.nodes.emplace_back(with_body("Scan", operands, results, step));
        inner.attributes["num_scan_inputs"] = static_cast<std::int64_t>(step.inputs.size() - states);
        inner.attributes["scan_input_directions"] = list("directions", step.inputs.size() - states);

        SourceNode outer = with_body("Scan", batched, node_.outputs, std::move(entry));
        outer.attributes["num_scan_inputs"] = std::ssize(batched);
        Spelling(outer, counter_).scan(into);
    }

    void sequence_map(std::vector<SourceNode>& into) const {
        expect_only({"body"});
        const SourceGraph& step = body_for(node_.inputs.size());
        expect(!node_.inputs.empty(), "it has no inputs");
        Names operands{fresh(), ""};
        into.push_back(onnx("SequenceLength", {node_.inputs.front()}, {operands.front()}));
        SourceGraph body = loop_body(step);
        body.inputs.resize(2);
        for (std::size_t index = 0; index < node_.inputs.size(); ++index) {
            body.nodes.push_back(
                helper("Item", {node_.inputs[index], body.inputs[0].name}, step.inputs[index].name));
        }
        for (std::size_t index = 0; index < step.outputs.size(); ++index) {
            into.push_back(onnx("SequenceEmpty", {}, {operands.emplace_back(fresh())}));
            body.inputs.push_back({fresh()});
            body.outputs[index + 1] = {fresh()};
            body.nodes.push_back(onnx("SequenceInsert", {body.inputs.back().name, step.outputs[index].name},
                                      {body.outputs[index + 1].name}));
        }
        into.push_back(with_body("Loop", operands, node_.outputs, std::move(body)));
    }

private:
    [[nodiscard]] std::string fresh() const { return concatenate(node_.name, "#step", ++counter_); }

    [[nodiscard]] SourceNode onnx(std::string op_type, Names inputs, Names outputs) const {
        return {.name = node_.name,
                .op_type = std::move(op_type),
                .inputs = std::move(inputs),
                .outputs = std::move(outputs),
                .opset = spelling_opset,
                .stands_for = origin_of(node_).op};
    }

    [[nodiscard]] SourceNode helper(std::string op_type, Names inputs, std::string output,
                                    SourceAttributes attributes = {}) const {
        SourceNode node = onnx(std::move(op_type), std::move(inputs), {std::move(output)});
        node.domain = scan_domain;
        node.attributes = std::move(attributes);
        return node;
    }

    [[nodiscard]] SourceNode with_body(std::string op_type, Names inputs, Names outputs,
                                       SourceGraph body) const {
        SourceNode node = onnx(std::move(op_type), std::move(inputs), std::move(outputs));
        node.attributes["body"] = std::make_shared<const SourceGraph>(std::move(body));
        return node;
    }

    /// Takes the iteration's number and a condition first, and passes that condition on.
    [[nodiscard]] SourceGraph loop_body(SourceGraph step) const {
        step.inputs.insert(step.inputs.begin(), {{fresh()}, {fresh()}});
        step.outputs.insert(step.outputs.begin(), step.inputs[1]);
        return step;
    }

    template <typename T>
    [[nodiscard]] const T* attribute(std::string_view name) const {
        const auto found = node_.attributes.find(name);
        if (found == node_.attributes.end()) return nullptr;
        expect(std::holds_alternative<T>(found->second), "attribute '", name, "' has the wrong type");
        return &std::get<T>(found->second);
    }

    void expect_only(std::initializer_list<std::string_view> known) const {
        for (const auto& entry : node_.attributes) {
            if (std::ranges::count(known, entry.first) != 0) continue;
            fail(ErrorCode::unsupported, "attribute '", entry.first, "' in opset ", node_.opset,
                 " is not supported");
        }
    }

    [[nodiscard]] const SourceGraph& body_for(std::size_t operands) const {
        const Body* body = attribute<Body>("body");
        expect(body != nullptr, "attribute 'body' is missing");
        expect((*body)->inputs.size() == operands && (*body)->outputs.size() == node_.outputs.size(),
               "it has ", operands, " operands and ", node_.outputs.size(), " outputs, but its body has ",
               (*body)->inputs.size(), " and ", (*body)->outputs.size());
        return **body;
    }

    [[nodiscard]] std::size_t state_count(std::size_t operands) const {
        const auto* scanned = attribute<std::int64_t>("num_scan_inputs");
        expect(scanned != nullptr && *scanned > 0 && std::cmp_less_equal(*scanned, operands),
               "attribute 'num_scan_inputs' must be between 1 and ", operands);
        const std::size_t states = operands - *scanned;
        expect(states <= node_.outputs.size(), "it has fewer outputs than its ", states, " states");
        return states;
    }

    /// Zeros if it is absent.
    [[nodiscard]] Integers list(std::string_view name, std::size_t count) const {
        const auto* given = attribute<Integers>(name);
        expect(given == nullptr || given->size() == count, "attribute '", name, "' needs ", count,
               " entries");
        return given != nullptr ? *given : Integers(count, 0);
    }

    const SourceNode& node_;
    std::size_t& counter_;
};

}  // namespace

void spell_with_loops(SourceNode node, std::size_t& counter, std::vector<SourceNode>& into) {
    const Spelling spelling(node, counter);
    if (node.domain.empty() && node.op_type == "Scan") {
        node.opset < first_unbatched_scan ? spelling.batched_scan(into) : spelling.scan(into);
    } else if (node.domain.empty() && node.op_type == "SequenceMap") {
        spelling.sequence_map(into);
    } else {
        into.push_back(std::move(node));
    }
}

}  // namespace backplane::core
