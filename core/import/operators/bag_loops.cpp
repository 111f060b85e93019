#include "import/operators/bag_loops.hpp"

#include <limits>

#include "import/lowering/segments.hpp"

namespace backplane::core::lowering {
namespace {

bool is_true(std::optional<Tensor> x) {
    return x && x->known_dim() == Dim(1);
}

/// `list[starts[i] : ends[i]]`, where i counts the iterations.
struct Portion {
    Tensor list;
    Tensor starts;
    Tensor ends;
};

struct Bags {
    Tensor table;
    Portion words;
    std::optional<Tensor> weights;
    std::string_view reduction;
};

class BodyReader {
public:
    BodyReader(const StructuralNode& loop, const SourceGraph& body) : loop_(loop), body_(body) {}

    std::optional<Bags> read() {
        if (body_.inputs.size() != 2 || body_.outputs.size() != 2 || !goes_on()) return std::nullopt;
        const SourceNode* reduction = maker(body_.outputs[1].name, {"ReduceSum", "ReduceMean", "ReduceMax"});
        if (reduction == nullptr || integer(*reduction, "keepdims", 1) != 0 || !has_axis(*reduction, 1, 0))
            return std::nullopt;
        const SourceNode* product = maker(reduction->inputs[0], {"Mul"}, 2);
        const SourceNode* lookup = gather(product != nullptr ? product->inputs[0] : reduction->inputs[0]);
        if (lookup == nullptr) return std::nullopt;
        const std::optional<Tensor> table = fixed_tensor(lookup->inputs[0]);
        const std::optional<Portion> words = portion(lookup->inputs[1]);
        if (!table || !words || table->rank() != 2 || !is_floating(table->element()) ||
            !is_integer(words->list.element()))
            return std::nullopt;
        if (product == nullptr) return Bags{*table, *words, std::nullopt, reduction->op_type};

        const std::optional<Portion> weights = portion(unsqueezed(product->inputs[1], 1));
        const bool fits = weights && weights->starts.id() == words->starts.id() &&
                          weights->ends.id() == words->ends.id() &&
                          weights->list.type() == TensorType{table->element(), words->list.shape()};
        return fits ? std::optional(Bags{*table, *words, weights->list, reduction->op_type}) : std::nullopt;
    }

private:
    const SourceNode* maker(const std::string& name, std::initializer_list<std::string_view> operators,
                            std::size_t least_inputs = 1) const {
        const auto found = std::ranges::find(body_.nodes, std::vector{name}, &SourceNode::outputs);
        const bool fits = found != body_.nodes.end() && found->domain.empty() &&
                          found->inputs.size() >= least_inputs &&
                          std::ranges::count(operators, found->op_type) != 0;
        return fits ? &*found : nullptr;
    }

    template <typename T>
    static const T* attribute(const SourceNode& node, std::string_view name) {
        const auto found = node.attributes.find(name);
        return found != node.attributes.end() ? std::get_if<T>(&found->second) : nullptr;
    }

    static std::int64_t integer(const SourceNode& node, std::string_view name, std::int64_t otherwise) {
        const auto* given = attribute<std::int64_t>(node, name);
        return given != nullptr ? *given : otherwise;
    }

    /// One that is the same in all iterations: a constant, or from outside.
    [[nodiscard]] std::optional<Tensor> fixed_tensor(const std::string& name) const {
        if (const SourceNode* constant = maker(name, {"Constant"}, 0)) {
            const auto* value = attribute<ConstantTensor>(*constant, "value");
            return value != nullptr ? std::optional(loop_.context.constant(*value)) : std::nullopt;
        }
        const auto defines_it = [&](const SourceNode& node) {
            return std::ranges::count(node.outputs, name) != 0;
        };
        if (std::ranges::any_of(body_.nodes, defines_it) ||
            std::ranges::count(body_.inputs, name, &Declaration::name) != 0)
            return std::nullopt;
        const Binding outer = loop_.captured(name);
        if (outer.kind != ValueKind::tensor) return std::nullopt;
        return Tensor(loop_.context.builder(), outer.tensors.front());
    }

    /// Whether its axes, which are an attribute or this input, are just `axis`.
    [[nodiscard]] bool has_axis(const SourceNode& node, std::size_t input, std::int64_t axis) const {
        if (const auto* given = attribute<Integers>(node, "axes")) return *given == Integers{axis};
        const std::optional<Tensor> given =
            input < node.inputs.size() ? fixed_tensor(node.inputs[input]) : std::nullopt;
        return given && given->known_dim() == Dim(axis);
    }

    [[nodiscard]] bool goes_on() const {
        const SourceNode* copy = maker(body_.outputs[0].name, {"Cast", "Identity"});
        const std::string& source = copy != nullptr ? copy->inputs[0] : body_.outputs[0].name;
        return source == body_.inputs[1].name || is_true(fixed_tensor(source));
    }

    [[nodiscard]] const SourceNode* gather(const std::string& name) const {
        const SourceNode* node = maker(name, {"Gather"}, 2);
        return node != nullptr && integer(*node, "axis", 0) == 0 ? node : nullptr;
    }

    /// The name of what got this axis, or an empty one.
    [[nodiscard]] std::string unsqueezed(const std::string& name, std::int64_t axis) const {
        const SourceNode* node = maker(name, {"Unsqueeze"});
        return node != nullptr && has_axis(*node, 1, axis) ? node->inputs[0] : std::string();
    }

    /// The list of which each iteration takes its own element.
    [[nodiscard]] std::optional<Tensor> bounds(const std::string& name) const {
        const SourceNode* pick = gather(unsqueezed(name, 0));
        if (pick == nullptr || pick->inputs[1] != body_.inputs[0].name) return std::nullopt;
        const std::optional<Tensor> list = fixed_tensor(pick->inputs[0]);
        return list && list->rank() == 1 && is_integer(list->element()) ? list : std::nullopt;
    }

    [[nodiscard]] std::optional<Portion> portion(const std::string& name) const {
        const SourceNode* slice = maker(name, {"Slice"}, 3);
        if (slice == nullptr || slice->inputs.size() > 4 ||
            (slice->inputs.size() == 4 && !has_axis(*slice, 3, 0)))
            return std::nullopt;
        const std::optional<Tensor> list = fixed_tensor(slice->inputs[0]);
        const std::optional<Tensor> starts = bounds(slice->inputs[1]);
        const std::optional<Tensor> ends = bounds(slice->inputs[2]);
        return list && list->rank() == 1 && starts && ends ? std::optional(Portion{*list, *starts, *ends})
                                                           : std::nullopt;
    }

    const StructuralNode& loop_;
    const SourceGraph& body_;
};

/// Lays the portions end to end, since they may overlap or leave gaps.
Tensor reduce_bags(NodeContext& node, const Bags& bags, const Dim& count) {
    const Tensor size = node.from_dims({}, {bags.words.list.dim(0)});
    const auto bound = [&](Tensor list) {
        const Tensor given = cast(rows(list, node.iota(count)), DataType::i64);
        return clamp(select(given < 0, given + size, given), 0, size);
    };
    const Tensor starts = bound(bags.words.starts);
    const Tensor lengths = maximum(bound(bags.words.ends) - starts, 0);
    const Tensor ends = scan(lengths, 0, Combiner::add);
    const Tensors kept = node.keep({sum(lengths, {0}), ends, starts + lengths - ends, lengths});
    const Dim total = dim_in(kept[0]);

    const Segments segments{marks_reached(kept[1], total), count};
    const Tensor places = node.iota(total) + rows(kept[2], segments.of_row);
    Tensor values = widened(rows(bags.table, cast(rows(bags.words.list, places), DataType::i64)));
    if (bags.weights) values = values * per_row_of(values, widened(rows(*bags.weights, places)));
    if (bags.reduction == "ReduceMax")
        return segments.combine(-std::numeric_limits<double>::infinity(), values, Combiner::max);
    const Tensor sums = segments.combine(0, values, Combiner::add);
    if (bags.reduction == "ReduceSum") return sums;
    // ONNX leaves the mean of nothing undefined. PyTorch's bags and ONNX Runtime give 0.
    return sums / per_row_of(sums, cast(maximum(kept[3], 1), sums.element()));
}

}  // namespace

std::optional<Tensor> lower_loop_over_bags(const StructuralNode& node, const SourceGraph& body, Tensor trips,
                                           Tensor condition) {
    const std::optional<Dim> count = as_scalar(trips).known_dim();
    if (!count || !is_true(condition)) return std::nullopt;
    const std::optional<Bags> bags = BodyReader(node, body).read();
    if (!bags) return std::nullopt;
    return cast(reduce_bags(node.context, *bags, max(*count, 0)), bags->table.element());
}

}  // namespace backplane::core::lowering
