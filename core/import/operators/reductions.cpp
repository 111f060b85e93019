#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

Tensor drop_unless_kept(NodeContext& node, Tensor x, const Axes& axes) {
    return node.flag("keepdims", true) ? x : squeeze(x, axes);
}

/// `moved` is the opset that made the axes an input.
template <Tensor (*compute)(Tensor, const Axes&), std::int64_t moved = 18>
Tensors reduction(NodeContext& node) {
    const Tensor x = node.input(0);
    Axes axes = resolve_axes(node.fixed_list("axes", 1, moved).value_or(Integers()), x.rank());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = axes_between(0, x.rank());
    return {drop_unless_kept(node, cast(compute(x, axes), x.element()), axes)};
}

template <Combiner combiner>
Tensor combined(Tensor x, const Axes& axes) {
    return reduce(x, axes, combiner);
}

Tensor sum_of_magnitudes(Tensor x, const Axes& axes) {
    return sum(abs(x), axes);
}

Tensor sum_of_squares(Tensor x, const Axes& axes) {
    const Tensor wide = is_floating(x.element()) ? widened(x) : x;
    return sum(wide * wide, axes);
}

Tensor euclidean_norm(Tensor x, const Axes& axes) {
    return sqrt(sum_of_squares(widened(x), axes));
}

Tensor log_sum(Tensor x, const Axes& axes) {
    return log(sum(widened(x), axes));
}

Tensor log_sum_exp(Tensor x, const Axes& axes) {
    const Tensor wide = widened(x);
    const Tensor peak = reduce(wide, axes, Combiner::max);
    const Tensor shift = select(abs(peak) < std::numeric_limits<double>::infinity(), peak, 0);
    return log(sum(exp(wide - shift), axes)) + shift;
}

template <Combiner extreme>
Tensors arg_extreme(NodeContext& node) {
    const Tensor x = node.input(0);
    const std::size_t axis = node.axis(x, 0);
    expect(x.dim(axis) != 0, "axis ", axis, " of ", x.type(), " is empty");
    node.assume_at_most(1, x.dim(axis));
    return {drop_unless_kept(node, position_of_extreme(x, axis, extreme, node.flag("select_last_index")),
                             {axis})};
}

/// Before opset 13, Softmax and its kin treat all the axes from theirs on as one.
template <Tensor (*compute)(Tensor, std::size_t)>
Tensors along_classes(NodeContext& node) {
    const Tensor x = node.input(0);
    if (node.opset() >= 13) return {compute(x, node.axis(x, -1))};
    const std::size_t axis = node.axis(x, 1);
    return {
        reshape(compute(reshape(x, joined({x.dims(0, axis), {product(x.dims(axis))}})), axis), x.shape())};
}

Tensor softmax(Tensor x, std::size_t axis) {
    return apply(Op::softmax, {x}, {{"axis", static_cast<std::int64_t>(axis)}});
}

Tensor hardmax(Tensor x, std::size_t axis) {
    return cast(equal(positions(x, axis), position_of_extreme(x, axis, Combiner::max)), x.element());
}

template <Combiner combiner>
Tensors cumulative(NodeContext& node) {
    Tensor x = node.input(0);
    const std::size_t axis = resolve_axis(integer_in(node.input(1)), x.rank());
    const bool reverse = node.flag("reverse");
    if (reverse) x = flip(x, axis);
    if (node.flag("exclusive")) {
        x = pad(x, combiner == Combiner::mul ? 1 : 0, only_at(axis, 1, x.rank(), 0),
                only_at(axis, -1, x.rank(), 0));
    }
    x = scan(x, axis, combiner);
    return {reverse ? flip(x, axis) : x};
}

Tensors top_k(NodeContext& node) {
    node.ignore({"sorted"});
    const Tensor x = node.input(0);
    const std::size_t axis = node.axis(x, -1);
    const Dim count = node.opset() < 10 ? node.integer("k") : dim_in(node.input(1));
    expect_sizes({count});
    expect(!provably_less(x.dim(axis), count), "k is ", count, ", more than axis ", axis, " of ", x.type(),
           " has");
    Tensors results = apply_all(Op::sort, {x},
                                {{"axis", static_cast<std::int64_t>(axis)},
                                 {"descending", std::int64_t{node.flag("largest", true)}}});
    for (Tensor& result : results) result = slice_axis(result, axis, 0, count);
    return results;
}

}  // namespace

Family reduction_operators() {
    return {
        {"ArgMax", arg_extreme<Combiner::max>},
        {"ArgMin", arg_extreme<Combiner::min>},
        {"CumProd", cumulative<Combiner::mul>},
        {"CumSum", cumulative<Combiner::add>},
        {"Hardmax", along_classes<hardmax>},
        {"LogSoftmax", along_classes<log_softmax>},
        {"ReduceL1", reduction<sum_of_magnitudes>},
        {"ReduceL2", reduction<euclidean_norm>},
        {"ReduceLogSum", reduction<log_sum>},
        {"ReduceLogSumExp", reduction<log_sum_exp>},
        {"ReduceMax", reduction<combined<Combiner::max>>},
        {"ReduceMean", reduction<mean>},
        {"ReduceMin", reduction<combined<Combiner::min>>},
        {"ReduceProd", reduction<combined<Combiner::mul>>},
        {"ReduceSum", reduction<sum, 13>},
        {"ReduceSumSquare", reduction<sum_of_squares>},
        {"Softmax", along_classes<softmax>},
        {"TopK", top_k},
    };
}

}  // namespace backplane::core::lowering
