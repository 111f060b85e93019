#include "import/inlined_size.hpp"

#include "support/limits.hpp"

namespace backplane::core {
namespace {

class NodeCounter {
public:
    explicit NodeCounter(const Functions& functions) : functions_(functions) {}

    std::size_t count(const SourceGraph& graph, std::size_t depth) {
        expect_shallow(depth);
        if (const auto known = counts_.find(&graph); known != counts_.end()) return known->second;
        std::size_t total = 0;
        for (const SourceNode& node : graph.nodes) expect_few_nodes(total += count(node, depth));
        return counts_[&graph] = total;
    }

private:
    std::size_t count(const SourceNode& node, std::size_t depth) {
        const auto called = functions_.find({canonical_domain(node.domain), node.op_type, node.overload});
        if (called != functions_.end()) return 1 + count(*called->second, depth + 1);
        std::size_t total = 1;
        for (const auto& attribute : node.attributes) {
            if (const Body* body = std::get_if<Body>(&attribute.second)) total += count(**body, depth + 1);
        }
        return total;
    }

    const Functions& functions_;
    std::map<const SourceGraph*, std::size_t> counts_;
};

template <typename T>
std::size_t bytes_in(const T& value) {
    if constexpr (std::same_as<T, std::vector<std::string>>) {
        std::size_t bytes = 0;
        for (const std::string& text : value) bytes += sizeof(std::string) + text.size();
        return bytes;
    } else if constexpr (std::ranges::range<T>) {
        return std::span(value).size_bytes();
    } else {
        return 0;
    }
}

}  // namespace

void expect_small_once_inlined(const SourceGraph& graph, const Functions& functions) {
    NodeCounter(functions).count(graph, 0);
}

std::size_t copied_bytes(const SourceAttributes& attributes) {
    std::size_t bytes = 0;
    for (const auto& [name, value] : attributes)
        bytes +=
            sizeof(value) + name.size() + std::visit([](const auto& held) { return bytes_in(held); }, value);
    return bytes;
}

std::size_t copied_bytes(const SourceNode& node) {
    return node.name.size() + node.domain.size() + node.op_type.size() + node.overload.size() +
           bytes_in(node.inputs) + bytes_in(node.outputs) + copied_bytes(node.attributes);
}

void expect_shallow(std::size_t depth) {
    if (depth <= deepest_with_functions) return;
    fail(ErrorCode::unsupported, "graphs and functions are nested more than ", deepest_with_functions,
         " deep. A function may not call itself");
}

}  // namespace backplane::core
