#include "conformance/graphs.hpp"

#include <cmath>

#include <backplane/graph/builder.hpp>

#include "conformance/offer.hpp"

namespace backplane::core::conformance {
namespace {

/// Builds a trial whose values stay of moderate size.
class Sketch : public GraphBuilder {
public:
    Sketch(Trial& trial, DataType type, Rig& rig)
        : GraphBuilder(trial.graph), trial_(trial), type_(type), rig_(rig) {
        set_origins({{trial.name, "graph"}});
    }

    ValueId given(Shape shape) {
        return trial_.add_source(conformance::input(std::move(shape), between(-2, 2)), type_, rig_);
    }

    /// For sums of `terms` products.
    ValueId weights(Shape shape, std::int64_t terms = 1) {
        const double limit = 1.5 / std::sqrt(static_cast<double>(terms));
        return trial_.add_source(conformance::constant(std::move(shape), between(-limit, limit)), type_,
                                 rig_);
    }

    ValueId output(ValueId value) { return graph().outputs.emplace_back(value); }

    ValueId activate(Op op, ValueId x) {
        return apply(op, {x}, op == Op::gelu ? Attributes{{"approximate", 0}} : Attributes());
    }

    ValueId dot(ValueId x, ValueId y) { return apply(Op::dot, {x, y}); }

    ValueId dense(ValueId x, std::int64_t width) {
        const std::int64_t depth = shape(x).back().offset();
        const ValueId product = dot(x, weights({depth, width}, depth));
        return add(product, weights({width}));
    }

    ValueId convolve(ValueId x, std::int64_t channels) {
        const std::int64_t depth = shape(x)[1].offset();
        const ValueId filter = weights({channels, depth, 3, 3}, depth * 9);
        return apply(Op::convolution, {x, filter, weights({channels})},
                     with(sliding(2, 1, 1), {{"groups", 1}}));
    }

    ValueId pool(ValueId x) {
        return apply(Op::max_pool, {x}, with(sliding(2, 1, 1), {{"window", Integers{3, 3}}}));
    }

    ValueId softmax(ValueId x) { return apply(Op::softmax, {x}, {{"axis", last_axis(x)}}); }

    [[nodiscard]] std::int64_t last_axis(ValueId x) const { return std::ssize(shape(x)) - 1; }

    ValueId swap_last_axes(ValueId x) {
        Integers order(rank(x));
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[order.size() - 2], order.back());
        return transpose(x, order);
    }

    /// Any earlier input or result of the same type as `x`, which may be `x` itself.
    ValueId earlier(ValueId x) {
        const std::vector<const Node*> producers = producers_of(graph());
        std::vector<ValueId> alike;
        for (ValueId value = 0; value < producers.size(); ++value) {
            if (type(value) == type(x) && (!producers[value] || producers[value]->op != Op::constant))
                alike.push_back(value);
        }
        return alike[rig_.random()() % alike.size()];
    }

private:
    Trial& trial_;
    DataType type_;
    Rig& rig_;
};

struct Layer {
    const char* name;
    Accepts accepts;
    void (*draw)(Sketch&);
};

// Statements, not nested calls, fix the order in which random numbers are drawn.
constexpr auto layers = std::to_array<Layer>({
    {"two dense layers", Accepts::numbers,
     [](Sketch& s) { s.output(s.dense(s.activate(Op::relu, s.dense(s.given({n, 48}), 32)), 19)); }},
    {"a dense layer with each activation", Accepts::floats,
     [](Sketch& s) {
         const ValueId x = s.given({5, 19});
         for (const Op op : {Op::sigmoid, Op::tanh, Op::gelu}) s.output(s.activate(op, s.dense(x, 35)));
     }},
    {"a dense layer whose every step is an output", Accepts::numbers,
     [](Sketch& s) {
         const ValueId x = s.given({7, 16});
         const ValueId product = s.output(s.dot(x, s.weights({16, 16}, 16)));
         s.output(s.activate(Op::relu, s.output(s.add(product, s.weights({16})))));
     }},
    {"a bias for each row of a square product", Accepts::numbers,
     [](Sketch& s) {
         const ValueId x = s.given({16, 16});
         const ValueId product = s.dot(x, s.weights({16, 16}, 16));
         s.output(s.add(s.weights({16, 1}), product));
     }},
    {"one weight, plain and transposed", Accepts::numbers,
     [](Sketch& s) {
         const ValueId weight = s.weights({19, 7}, 19);
         const ValueId hidden = s.dot(s.given({3, 19}), weight);
         s.output(s.dot(hidden, s.swap_last_axes(weight)));
     }},
    {"a residual block and pooling", Accepts::numbers,
     [](Sketch& s) {
         const ValueId x = s.given({1, 8, 7, 9});
         const ValueId inner = s.convolve(s.activate(Op::relu, s.convolve(x, 16)), 8);
         s.output(s.pool(s.activate(Op::relu, s.add(inner, x))));
     }},
    {"a convolution that is an output and is also clipped", Accepts::numbers,
     [](Sketch& s) {
         const ValueId sums = s.output(s.convolve(s.given({2, 3, 5, 5}), 7));
         const ValueId floored = s.pointwise(Op::max, {sums, s.scalar(s.element(sums), 0)});
         s.output(s.pointwise(Op::min, {floored, s.scalar(s.element(sums), 1)}));
     }},
    {"attention", Accepts::floats,
     [](Sketch& s) {
         const ValueId queries = s.given({2, n, 8});
         const ValueId scores = s.softmax(s.dot(queries, s.swap_last_axes(s.given({2, m, 8}))));
         s.output(s.dot(scores, s.given({2, m, 8})));
     }},
    {"a product in a sum", Accepts::numbers,
     [](Sketch& s) {
         const ValueId x = s.given({n, m});
         const ValueId product = s.mul(x, s.given({n, m}));
         s.output(s.add(product, s.given({m})));
     }},
    {"products of widened integers", Accepts::integers,
     [](Sketch& s) {
         const ValueId x = s.cast(s.given({5, 37}), DataType::i32);
         s.output(s.dot(x, s.cast(s.weights({37, 19}), DataType::i32)));
     }},
});

bool has_fixed_width(Sketch& s, ValueId x) {
    return s.shape(x).back().is_constant();
}

bool is_image(Sketch& s, ValueId x) {
    return s.rank(x) == 4;
}

bool is_float(Sketch& s, ValueId x) {
    return is_floating(s.element(x));
}

/// Each continues a chain from `x`, or gives `x` back if it does not fit. None is discontinuous.
constexpr auto steps = std::to_array<ValueId (*)(Sketch&, ValueId)>({
    [](Sketch& s, ValueId x) { return s.activate(Op::relu, x); },
    [](Sketch& s, ValueId x) { return s.activate(Op::neg, x); },
    [](Sketch& s, ValueId x) { return s.activate(Op::abs, x); },
    [](Sketch& s, ValueId x) { return is_float(s, x) ? s.activate(Op::tanh, x) : x; },
    [](Sketch& s, ValueId x) { return is_float(s, x) ? s.activate(Op::sigmoid, x) : x; },
    [](Sketch& s, ValueId x) { return is_float(s, x) ? s.softmax(x) : x; },
    [](Sketch& s, ValueId x) { return s.add(x, s.earlier(x)); },
    [](Sketch& s, ValueId x) { return s.pointwise(Op::max, {s.earlier(x), x}); },
    [](Sketch& s, ValueId x) { return s.add(s.given(s.shape(x)), x); },
    [](Sketch& s, ValueId x) { return s.sub(s.given(s.shape(x)), x); },
    [](Sketch& s, ValueId x) { return s.mul(x, s.given(s.shape(x))); },
    [](Sketch& s, ValueId x) { return s.mul(x, s.weights({})); },
    [](Sketch& s, ValueId x) { return has_fixed_width(s, x) ? s.add(x, s.weights({s.shape(x).back()})) : x; },
    [](Sketch& s, ValueId x) { return s.sub(x, s.reduce(x, {s.last_axis(x)}, Combiner::max)); },
    [](Sketch& s, ValueId x) { return s.swap_last_axes(x); },
    [](Sketch& s, ValueId x) {
        return is_image(s, x) ? s.reshape(x, {product(std::span(s.graph().shape(x)).first(3)), s.shape(x)[3]})
                              : x;
    },
    [](Sketch& s, ValueId x) { return s.concat({x, s.earlier(x)}, 0); },
    [](Sketch& s, ValueId x) { return has_fixed_width(s, x) ? s.dense(x, 19) : x; },
    [](Sketch& s, ValueId x) { return is_image(s, x) ? s.convolve(x, 5) : x; },
    [](Sketch& s, ValueId x) { return is_image(s, x) ? s.pool(x) : x; },
});

}  // namespace

std::vector<Trial> layer_trials(DataType type, Rig& rig) {
    std::vector<Trial> trials;
    for (const Layer& layer : layers) {
        if (!detail::is_accepted(layer.accepts, type)) continue;
        Sketch sketch(trials.emplace_back(Trial{.name = layer.name}), type, rig);
        layer.draw(sketch);
    }
    return trials;
}

std::optional<Trial> random_chain(DataType type, Rig& rig) {
    constexpr int most_steps = 6;
    constexpr int most_tries = 60;
    Trial chain{.name = "a chain of"};
    ValueId end = Sketch(chain, type, rig).given(rig.random()() % 2 == 0 ? Shape{n, 24} : Shape{2, 3, 5, 7});
    for (int tries = 0, length = 0; tries < most_tries && length < most_steps; ++tries) {
        Trial longer = chain;
        Sketch sketch(longer, type, rig);
        const ValueId next = steps.at(rig.random()() % steps.size())(sketch, end);
        if (next == end) continue;
        if (length > 0 && rig.random()() % 4 != 0) longer.graph.outputs.pop_back();
        sketch.output(next);
        if (Offer(rig, longer.with_sizes(trial_sizes().front()).graph).objection) continue;
        chain = std::move(longer);
        end = next;
        ++length;
    }
    if (chain.graph.outputs.empty()) return std::nullopt;
    for (const Node& node : chain.graph.nodes) {
        if (node.op != Op::constant) chain.name += concatenate(' ', name_of(node));
    }
    return chain;
}

}  // namespace backplane::core::conformance
