#include "codegen/view_sinking.hpp"

#include <ranges>

#include <backplane/graph/operations.hpp>

namespace backplane::codegen {
namespace {

constexpr int most_copies = 64;

class Sinker {
public:
    explicit Sinker(TracingBuilder& build) : build_(build) {}

    /// `views` are the values of those that have been crossed, the outermost first.
    ValueId sink(ValueId value, const std::vector<ValueId>& views) {
        if (const auto known = sunk_.find({value, views}); known != sunk_.end()) return known->second;
        const ValueId result = rebuilt(value, views);
        sunk_.emplace(std::pair{value, views}, result);
        return result;
    }

private:
    ValueId rebuilt(ValueId value, std::vector<ValueId> views) {
        Node node = build_.producer(value);
        const bool may_go_on = ++copies_ <= most_copies;
        if (may_go_on && (node.op == Op::transpose || node.op == Op::slice)) {
            views.push_back(value);
            return sink(node.inputs[0], views);
        }
        if (may_go_on && widens(build_, node)) {
            for (ValueId& input : node.inputs) input = sink(input, views);
            return build_.append(std::move(node)).front();
        }
        for (const ValueId crossed : std::views::reverse(views)) {
            Node view = build_.producer(crossed);
            view.inputs = {value};
            value = build_.append(std::move(view)).front();
        }
        return value;
    }

    TracingBuilder& build_;
    std::map<std::pair<ValueId, std::vector<ValueId>>, ValueId> sunk_;
    int copies_ = 0;
};

}  // namespace

ValueId sink_views(TracingBuilder& build, ValueId value) {
    return Sinker(build).sink(value, {});
}

bool widens(TracingBuilder& build, const Node& node) {
    if (node.op == Op::other || !is_pointwise(node.op)) return false;
    const DataType type = build.element(node.output());
    return type != DataType::i8 && type != DataType::u8;
}

}  // namespace backplane::codegen
