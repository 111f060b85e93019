#include "verify/fault_report.hpp"

#include <iomanip>

#include <backplane/graph/text.hpp>

#include "verify/distance.hpp"
#include "verify/rounding.hpp"

namespace backplane::core {
namespace {

constexpr std::size_t most_nodes_named = 8;

std::string element_text(const HostTensor& tensor, std::int64_t index) {
    return detail::element_text(tensor.element, &tensor.elements->bytes()[index * size_of(tensor.element)]);
}

void name_nodes(const Graph& graph, Difference& difference) {
    std::set<Origin> seen;
    for (const Node& node : graph.nodes) {
        if (node.op == Op::constant) continue;
        difference.operations.emplace_back(name_of(node));
        for (const Origin& origin : node.origins) {
            if (seen.insert(origin).second) difference.nodes.push_back({origin.name, origin.op});
        }
    }
}

std::string nodes_text(const std::vector<NodeName>& nodes) {
    if (nodes.empty()) return "a kernel";
    std::string text = nodes.size() == 1 ? "node " : "the group of nodes ";
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        if (i == most_nodes_named) return concatenate(text, " and ", nodes.size() - i, " more");
        text += concatenate(i == 0 ? "'" : ", '", nodes[i].name, "' (", nodes[i].op, ')');
    }
    return text;
}

std::string message_of(const Difference& found, bool is_finite) {
    std::string text = concatenate(nodes_text(found.nodes), " differs from reference on ", found.device, ": ",
                                   found.output.empty() ? "an inner result" : "output '" + found.output + "'",
                                   ", ", found.type, ", is wrong in ", found.wrong_elements, " of ",
                                   found.elements, " elements, most at ", list_text(found.position), ": ",
                                   found.actual, ", but ", found.expected, " was expected");
    if (is_finite) {
        text +=
            concatenate(std::setprecision(3), " (error ", found.error, ", tolerance ", found.tolerance, ')');
    }
    if (!found.repeats) return text + ". It was right when it was compiled and run again";
    return found.fused ? text + ". Each operation is right when it is compiled alone" : text;
}

}  // namespace

Difference describe_fault(const Suspect& device, const Fault& fault) {
    const HostTensor& actual = fault.actual[fault.output];
    const HostTensor& expected = fault.expected[fault.output];
    const Distance distance = distance_between(actual, expected, allowance_for(expected, device.options));
    const bool is_finite = distance.not_finite == 0;
    Difference difference{
        .device = device.details.id,
        .fused = fault.repeats && fault.is_right_alone,
        .repeats = fault.repeats,
        .output = fault.graph.values[fault.graph.outputs[fault.output]].name,
        .type = concatenate(expected.element, list_text(expected.sizes)),
        .elements = static_cast<std::uint64_t>(element_count(expected.sizes)),
        .wrong_elements = static_cast<std::uint64_t>(distance.wrong),
        .position = position_of(distance.worst_index, expected.sizes),
        .actual = element_text(actual, distance.worst_index),
        .expected = element_text(expected, distance.worst_index),
        .error = is_finite ? relative_error(distance, expected) : std::numeric_limits<double>::max(),
        .tolerance = tolerance_for(expected.element, device.options)};
    name_nodes(fault.graph, difference);
    difference.message = message_of(difference, is_finite);
    return difference;
}

}  // namespace backplane::core
