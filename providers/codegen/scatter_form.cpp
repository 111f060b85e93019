#include "codegen/scatter_form.hpp"

#include <backplane/graph/operations.hpp>

namespace backplane::codegen {
namespace {

constexpr int most_steps_back = 16;

/// The elements that an index or an update is read from.
class Trace {
public:
    explicit Trace(const AccessMap& map) : map_(map) {}

    /// Arithmetic is followed only above all views, since only there can a slice be moved below it.
    void follow(const Access& element) {
        constexpr std::array arithmetic{Op::cast, Op::add, Op::sub, Op::mul};
        const Node* node = map_.producer(element.value);
        if (node == nullptr || std::ranges::count(arithmetic, node->op) == 0 || ++steps_ > most_steps_back)
            return follow_views(element);
        text += concatenate(name_of(*node), ' ', map_.graph().type(element.value).element, ' ');
        for (const Access& operand : map_.operands_at(*node, element.at)) follow(operand);
    }

    [[nodiscard]] bool varies_with(const Dim& index) const {
        return std::ranges::any_of(coordinates_, [&](const Dim& at) { return depends_on(at, index); });
    }

    std::string text;

private:
    void follow_views(Access element) {
        for (int steps = 0; steps < most_steps_back; ++steps) {
            const Node* node = map_.producer(element.value);
            // An output is read from memory, where an empty one has no element.
            if (node == nullptr || !map_.is_view(*node) || map_.is_output(element.value)) break;
            element = map_.operands_at(*node, element.at).front();
        }
        text += concatenate('%', element.value, list_text(element.at), ' ');
        coordinates_.insert(coordinates_.end(), element.at.begin(), element.at.end());
    }

    const AccessMap& map_;
    Coordinates coordinates_;
    int steps_ = 0;
};

Trace trace_indices(const AccessMap& map, const Node& scatter, const Coordinates& position) {
    Trace trace(map);
    for (const ValueId index : std::span(scatter.inputs).subspan(2))
        trace.follow(map.index_at(index, position));
    return trace;
}

}  // namespace

ScatterForm form_of_scatter(const AccessMap& map, const Node& scatter) {
    const Shape& data = map.graph().shape(scatter.inputs[0]);
    const Shape& updates = map.graph().shape(scatter.inputs[1]);
    const Integers& sources = scatter.integers("sources");
    const Coordinates position = indices_over(updates, "update");
    const Trace indices = trace_indices(map, scatter, position);

    ScatterForm form;
    Coordinates edge(updates.size(), 0);
    for (std::size_t axis = 0; axis < updates.size(); ++axis) {
        const auto number = static_cast<std::int64_t>(axis);
        if (std::ranges::count(sources, number) == 1 && !indices.varies_with(position[axis])) {
            if (updates[axis] ==
                data[static_cast<std::size_t>(std::ranges::find(sources, number) - sources.begin())])
                continue;
            form.has_whole_rows = false;
        }
        edge[axis] = Dim::index(concatenate("edge", form.edge_axes.size()), updates[axis]);
        form.edge_axes.push_back(number);
        form.keys += concatenate(updates[axis], " edges ");
    }
    for (std::size_t axis = 0; axis < data.size(); ++axis) {
        const std::int64_t source = sources[axis];
        if (source < 0 || std::ranges::count(form.edge_axes, source) != 0) {
            form.key_axes.push_back(static_cast<std::int64_t>(axis));
            form.keys += concatenate(source < 0 ? Dim(-1) : edge[source], " of ", data[axis], ' ');
            continue;
        }
        form.feature_axes.push_back(source);
        form.data_feature_axes.push_back(static_cast<std::int64_t>(axis));
    }
    form.keys += trace_indices(map, scatter, edge).text;

    Trace update(map);
    update.follow({scatter.inputs[1], position, {}});
    form.has_equal_updates = std::ranges::none_of(
        form.edge_axes, [&](std::int64_t axis) { return update.varies_with(position[axis]); });
    return form;
}

}  // namespace backplane::codegen
