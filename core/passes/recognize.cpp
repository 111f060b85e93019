#include "passes/recognize.hpp"

#include <numbers>

#include "interpreter/tensor.hpp"
#include "passes/rebuild.hpp"

namespace backplane::core {
namespace {

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

/// How far, relatively, a product of a few constants that were each rounded to `type` can be off.
double tolerance_of(DataType type) {
    if (type == DataType::bf16) return 0x1p-7;
    if (type == DataType::f16) return 0x1p-10;
    return type == DataType::f32 ? 0x1p-21 : 0x1p-50;
}

std::optional<Cubic> multiply(const Cubic& left, const Cubic& right) {
    Cubic result{};
    for (std::size_t i = 0; i < left.size(); ++i) {
        for (std::size_t j = 0; j < right.size(); ++j) {
            if (left[i] == 0 || right[j] == 0) continue;
            if (i + j >= result.size()) return std::nullopt;
            result[i + j] += left[i] * right[j];
        }
    }
    return result;
}

struct Gelu {
    ValueId x;
    bool approximate;
};

struct LayerNorm {
    ValueId x;
    std::size_t axis;
    double epsilon;
    std::vector<ValueId> parameters;  ///< None, the scale, or it and the bias; of the rank of `x`.
};

class Matcher {
public:
    explicit Matcher(const Graph& graph)
        : graph_(graph), producers_(producers_of(graph)), users_(graph.values.size(), 0) {
        for (const Node& node : graph.nodes) {
            for (const ValueId input : std::set(node.inputs.begin(), node.inputs.end())) ++users_[input];
        }
        for (const ValueId output : graph.outputs) ++users_[output];
    }

    /// `x * (1 + erf(...)) / 2`, in any order of multiplication and any spelling of the argument.
    [[nodiscard]] std::optional<Gelu> gelu(const Node& root) const {
        Product product;
        if (!collect_factors(root, product, most_depth) || product.factors.size() != 2 ||
            !is_near(product.constant, 0.5, root.output())) {
            return std::nullopt;
        }
        for (const auto& [x, gate] : both_orders(product.factors)) {
            const Node* sum = piece(gate, Op::add);
            if (sum == nullptr) continue;
            for (const auto& [curve, one] : both_orders(sum->inputs)) {
                if (uniform(one) != 1.0) continue;
                const double slope = std::sqrt(2 / std::numbers::pi);
                if (is_curve(curve, Op::erf, x, {0, 1 / std::numbers::sqrt2, 0, 0})) return Gelu{x, false};
                if (is_curve(curve, Op::tanh, x, {0, slope, 0, slope * 0.044715})) return Gelu{x, true};
            }
        }
        return std::nullopt;
    }

    /// Each of the normalisation, its scaling and its shift matches; the last replaces the earlier ones.
    [[nodiscard]] std::optional<LayerNorm> layer_norm(const Node& root) const {
        if (auto plain = normalization(root)) return plain;
        if (root.op != Op::mul && root.op != Op::add) return std::nullopt;
        for (const auto& [inner, parameter] : both_orders(root.inputs)) {
            const Node* node = users_[inner] == 1 ? producers_[inner] : nullptr;
            if (node == nullptr || (root.op == Op::add && node->op != Op::mul)) continue;
            std::optional<LayerNorm> norm = root.op == Op::mul ? normalization(*node) : layer_norm(*node);
            if (!norm || norm->parameters.size() != (root.op == Op::mul ? 0 : 1)) continue;
            const ValueId source = unbroadcast(parameter);
            if (product(std::span(graph_.shape(source)).first(norm->axis)) != 1) continue;
            norm->parameters.push_back(source);
            return norm;
        }
        return std::nullopt;
    }

    /// The origins of the pieces from `x` up to `root`.
    [[nodiscard]] std::vector<Origin> origins_between(ValueId x, const Node& root,
                                                      std::span<const ValueId> parameters) const {
        std::set<const Node*> pieces{&root};
        for (std::vector<ValueId> pending = root.inputs; !pending.empty();) {
            const ValueId value = pending.back();
            pending.pop_back();
            const bool is_parameter = std::ranges::count(parameters, unbroadcast(value)) != 0;
            if (value == x || is_parameter || uniform(value) || producers_[value] == nullptr) continue;
            if (!pieces.insert(producers_[value]).second) continue;
            pending.insert(pending.end(), producers_[value]->inputs.begin(), producers_[value]->inputs.end());
        }
        std::vector<Origin> origins;
        std::set<Origin> seen;
        for (const Node* node : pieces) {
            std::ranges::copy_if(node->origins, std::back_inserter(origins),
                                 [&](const Origin& origin) { return seen.insert(origin).second; });
        }
        return origins;
    }

private:
    static constexpr int most_depth = 6;

    struct Product {
        double constant = 1;
        std::vector<ValueId> factors;
    };

    static std::array<std::pair<ValueId, ValueId>, 2> both_orders(const std::vector<ValueId>& two) {
        return {{{two[0], two[1]}, {two[1], two[0]}}};
    }

    /// The node that computes `value`, if it is an `op` and has just the users that the pattern has.
    [[nodiscard]] const Node* piece(ValueId value, Op op, std::size_t users = 1) const {
        const Node* node = producers_[value];
        return node != nullptr && node->op == op && users_[value] == users ? node : nullptr;
    }

    [[nodiscard]] ValueId unbroadcast(ValueId value) const {
        const Node* node = producers_[value];
        return node != nullptr && node->op == Op::broadcast ? node->inputs.front() : value;
    }

    /// Steps over a broadcast that nothing else reads.
    [[nodiscard]] ValueId own_source(ValueId value) const {
        return piece(value, Op::broadcast) != nullptr ? unbroadcast(value) : value;
    }

    /// The number that `value` repeats, if it is a constant one.
    [[nodiscard]] std::optional<double> uniform(ValueId value) const {
        const ValueId source = unbroadcast(value);
        const Node* node = producers_[source];
        if (node == nullptr || node->op != Op::constant || graph_.type(source).element_count() != 1) {
            return std::nullopt;
        }
        return load_all<double>({graph_.type(source).element, {}, node->weight->bytes().data()}).front();
    }

    [[nodiscard]] bool is_near(double found, double wanted, ValueId value) const {
        return std::abs(found - wanted) <= tolerance_of(graph_.type(value).element) * wanted;
    }

    /// False if `node` is neither a product nor a division by a constant.
    bool collect_factors(const Node& node, Product& product, int depth) const {
        const std::optional<double> divisor = node.op == Op::div ? uniform(node.inputs[1]) : std::nullopt;
        if (depth == 0 || (node.op != Op::mul && !divisor)) return false;
        if (!divisor && node.inputs[0] == node.inputs[1]) return false;
        product.constant /= divisor.value_or(1);
        for (const ValueId factor : std::span(node.inputs).first(divisor ? 1 : 2)) {
            const Node* inner = users_[factor] == 1 ? producers_[factor] : nullptr;
            if (const auto number = uniform(factor)) {
                product.constant *= *number;
            } else if (inner == nullptr || !collect_factors(*inner, product, depth - 1)) {
                product.factors.push_back(factor);
            }
        }
        return true;
    }

    [[nodiscard]] std::optional<Cubic> polynomial(ValueId value, ValueId x, int depth) const {
        if (value == x) return Cubic{0, 1, 0, 0};
        if (const auto number = uniform(value)) return Cubic{*number, 0, 0, 0};
        const Node* node = users_[value] == 1 ? producers_[value] : nullptr;
        if (depth == 0 || node == nullptr || node->inputs.size() != 2) return std::nullopt;
        std::optional<Cubic> left = polynomial(node->inputs[0], x, depth - 1);
        const std::optional<Cubic> right = left ? polynomial(node->inputs[1], x, depth - 1) : std::nullopt;
        if (!right) return std::nullopt;

        if (node->op == Op::mul) return multiply(*left, *right);
        if (node->op == Op::add) {
            std::ranges::transform(*left, *right, left->begin(), std::plus());
            return left;
        }
        const std::optional<double> number = uniform(node->inputs[1]);
        if (node->op == Op::div && number) return multiply(*left, {1 / *number, 0, 0, 0});
        if (node->op != Op::pow || (number != 2.0 && number != 3.0)) return std::nullopt;
        const std::optional<Cubic> square = multiply(*left, *left);
        return square && number == 3.0 ? multiply(*square, *left) : square;
    }

    [[nodiscard]] bool is_polynomial(ValueId value, ValueId x, const Cubic& wanted) const {
        const std::optional<Cubic> found = polynomial(value, x, most_depth);
        return found && std::ranges::equal(*found, wanted, [&](double coefficient, double expected) {
                   return is_near(coefficient, expected, x);
               });
    }

    [[nodiscard]] bool is_curve(ValueId value, Op op, ValueId x, const Cubic& argument) const {
        const Node* curve = piece(value, op);
        return curve != nullptr && is_polynomial(curve->inputs.front(), x, argument);
    }

    /// The sum over the last axes that `value` is the mean of.
    [[nodiscard]] const Node* sum_under_mean(ValueId value) const {
        Product mean;
        const Node* node = users_[value] == 1 ? producers_[value] : nullptr;
        if (node == nullptr || !collect_factors(*node, mean, 1) || mean.factors.size() != 1) return nullptr;
        const Node* sum = piece(mean.factors.front(), Op::reduce);
        if (sum == nullptr || combiner_of(sum->attributes) != Combiner::add) return nullptr;
        const std::span<const Dim> shape = graph_.shape(sum->inputs.front());
        const Integers& axes = sum->integers("axes");
        const Dim count = product(shape.last(axes.size()));
        const bool is_mean =
            !axes.empty() && std::ranges::min(axes) == std::ssize(shape) - std::ssize(axes) &&
            count.is_constant() && is_near(mean.constant * static_cast<double>(count.offset()), 1, value);
        return is_mean ? sum : nullptr;
    }

    /// `centred / deviation` or `centred * (1 / deviation)`.
    [[nodiscard]] std::optional<LayerNorm> normalization(const Node& node) const {
        if (node.op == Op::div) return normalization(node.inputs[0], own_source(node.inputs[1]));
        if (node.op != Op::mul) return std::nullopt;
        for (const auto& [centred, factor] : both_orders(node.inputs)) {
            const Node* inverse = piece(own_source(factor), Op::div);
            if (inverse == nullptr || uniform(inverse->inputs[0]) != 1.0) continue;
            return normalization(centred, inverse->inputs[1]);
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<LayerNorm> normalization(ValueId centred, ValueId deviation) const {
        const Node* difference = piece(centred, Op::sub, 2);
        const Node* root = piece(deviation, Op::sqrt);
        if (difference == nullptr || root == nullptr) return std::nullopt;
        const ValueId x = difference->inputs[0];
        const Node* sum = sum_under_mean(own_source(difference->inputs[1]));
        const Node* padded = piece(root->inputs.front(), Op::add);
        if (sum == nullptr || sum->inputs.front() != x || padded == nullptr) return std::nullopt;
        const std::size_t axes = sum->integers("axes").size();
        for (const auto& [variance, epsilon] : both_orders(padded->inputs)) {
            const Node* squares = sum_under_mean(variance);
            if (squares != nullptr && uniform(epsilon) && squares->integers("axes").size() == axes &&
                is_polynomial(squares->inputs.front(), centred, {0, 0, 1, 0})) {
                return LayerNorm{x, graph_.type(x).rank() - axes, *uniform(epsilon), {}};
            }
        }
        return std::nullopt;
    }

    const Graph& graph_;
    std::vector<const Node*> producers_;
    std::vector<std::size_t> users_;  ///< Nodes, and the graph's outputs.
};

ValueId build(FoldingBuilder& builder, const LayerNorm& norm, std::span<const ValueId> renamed) {
    const auto normalized_axes = [&](ValueId value) {
        const Shape shape = builder.shape(value);
        return Shape(shape.begin() + static_cast<std::ptrdiff_t>(norm.axis), shape.end());
    };
    const ValueId x = renamed[norm.x];
    std::vector<ValueId> operands{x};
    for (const ValueId parameter : norm.parameters) {
        const ValueId trimmed = builder.reshape(renamed[parameter], normalized_axes(renamed[parameter]));
        operands.push_back(builder.broadcast(trimmed, normalized_axes(x)));
    }
    if (norm.parameters.empty()) {
        operands.push_back(builder.broadcast(builder.scalar(builder.element(x), 1), normalized_axes(x)));
    }
    return builder.apply(Op::layer_norm, std::move(operands),
                         {{"axis", static_cast<std::int64_t>(norm.axis)}, {"epsilon", norm.epsilon}});
}

}  // namespace

Graph recognize_composites(const Graph& graph) {
    const Matcher matcher(graph);
    const auto rewrite = [&](FoldingBuilder& builder, std::size_t index,
                             std::span<const ValueId> renamed) -> std::vector<ValueId> {
        const Node& node = graph.nodes[index];
        if (!is_pointwise(node.op) || !is_floating(graph.type(node.output()).element)) return {};
        if (const auto gelu = matcher.gelu(node)) {
            builder.set_origins(matcher.origins_between(gelu->x, node, {}));
            return {builder.apply(Op::gelu, {renamed[gelu->x]},
                                  {{"approximate", std::int64_t{gelu->approximate ? 1 : 0}}})};
        }
        if (const auto norm = matcher.layer_norm(node)) {
            builder.set_origins(matcher.origins_between(norm->x, node, norm->parameters));
            return {build(builder, *norm, renamed)};
        }
        return {};
    };
    return rebuild(graph, Outputs::may_fold, rewrite);
}

}  // namespace backplane::core
