#include <cmath>

#include "codegen/gpu/lowering.hpp"
#include "codegen/indexing.hpp"
#include "codegen/windows.hpp"

namespace backplane::codegen::gpu {
namespace {

constexpr std::int64_t piece_length = 2048;
/// One workgroup is through a shorter row before a second dispatch has started.
constexpr std::int64_t least_split_length = 16 * piece_length;
/// With this many rows, each multiprocessor has one.
constexpr std::int64_t enough_rows = 64;

/// A tensor as [the other axes..., one row].
struct Rows {
    Integers order;
    Shape others;
    Dim length = 1;

    Rows(const Shape& shape, const Integers& axes) {
        for (std::int64_t axis = 0; const Dim& extent : shape) {
            if (std::ranges::count(axes, axis++) != 0) {
                length = length * extent;
                continue;
            }
            order.push_back(axis - 1);
            others.push_back(extent);
        }
        order.insert(order.end(), axes.begin(), axes.end());
    }

    /// A tensor that is a single row of unknown length may be of any size.
    [[nodiscard]] bool are_long_and_few() const {
        if (!length.is_constant() && product(others) == 1) return true;
        return typical_value(length) >= least_split_length && typical_value(product(others)) < enough_rows;
    }
};

ValueId identity_for(GraphBuilder& build, ValueId x, Combiner combiner) {
    const std::map<Combiner, double> identities{
        {Combiner::add, 0}, {Combiner::mul, 1}, {Combiner::min, HUGE_VAL}, {Combiner::max, -HUGE_VAL}};
    return build.scalar(build.element(x), identities.at(combiner));
}

/// [the other axes..., pieces, `piece_length`]
ValueId in_pieces(GraphBuilder& build, ValueId x, const Rows& rows, Combiner combiner) {
    const Dim pieces = ceil_div(rows.length, piece_length);
    const Shape none(rows.others.size(), 0);
    x = build.reshape(build.transpose(x, rows.order), joined(rows.others, Shape{rows.length}));
    x = build.pad(x, identity_for(build, x, combiner), joined(none, Shape{0}),
                  joined(none, Shape{(pieces * piece_length) - rows.length}));
    return build.reshape(x, joined(rows.others, Shape{pieces, piece_length}));
}

ValueId reduce_in_pieces(GraphBuilder& build, ValueId x, const Rows& rows, Combiner combiner) {
    const std::int64_t axis = std::ssize(rows.others);
    return build.reduce(build.reduce(in_pieces(build, x, rows, combiner), {axis + 1}, combiner), {axis},
                        combiner);
}

Op pointwise_form(Combiner combiner, DataType element) {
    if (element == DataType::boolean)
        return combiner == Combiner::add || combiner == Combiner::max ? Op::bit_or : Op::bit_and;
    const std::map<Combiner, Op> forms{{Combiner::add, Op::add},
                                       {Combiner::mul, Op::mul},
                                       {Combiner::min, Op::min},
                                       {Combiner::max, Op::max}};
    return forms.at(combiner);
}

ValueId scan_in_pieces(GraphBuilder& build, ValueId x, const Rows& rows, Combiner combiner) {
    const std::size_t axis = rows.others.size();
    const auto scan = [&](ValueId value, std::size_t along) {
        return build.apply(
            Op::scan, {value},
            {{"axis", static_cast<std::int64_t>(along)}, {"combiner", to_attribute(combiner)}});
    };
    const auto part = [&](ValueId value, const Shape& starts, const Shape& extents) {
        return build.slice(value, joined(Shape(axis, 0), starts), Integers(build.rank(value), 1),
                           joined(rows.others, extents));
    };
    const ValueId within = scan(in_pieces(build, x, rows, combiner), axis + 1);
    const Dim pieces = build.shape(within)[axis];
    const ValueId totals = scan(part(within, {0, piece_length - 1}, {pieces, 1}), axis);
    const ValueId shifted = build.pad(totals, identity_for(build, x, combiner),
                                      joined(Shape(axis, 0), Shape{1, 0}), Shape(axis + 2, 0));
    ValueId whole = build.pointwise(pointwise_form(combiner, build.element(x)),
                                    {part(shifted, {0, 0}, {pieces, 1}), within});
    whole = part(build.reshape(whole, joined(rows.others, Shape{pieces * piece_length})), {0}, {rows.length});
    return build.transpose(whole, moving_axis(axis + 1, axis, static_cast<std::size_t>(rows.order.back())));
}

}  // namespace

void split_long_rows(Graph& graph) {
    GraphBuilder build(graph);
    for (Node& node : std::exchange(graph.nodes, {})) {
        std::optional<Rows> rows;
        if (node.op == Op::reduce) rows.emplace(graph.shape(node.inputs[0]), node.integers("axes"));
        if (node.op == Op::scan) rows.emplace(graph.shape(node.inputs[0]), Integers{node.integer("axis")});
        if (!rows || !rows->are_long_and_few()) {
            graph.nodes.push_back(std::move(node));
            continue;
        }
        build.set_origins(node.origins);
        const auto split = node.op == Op::reduce ? reduce_in_pieces : scan_in_pieces;
        build.apply(Op::reshape, {split(build, node.inputs[0], *rows, combiner_of(node.attributes))},
                    {{"shape", build.shape(node.output())}});
        graph.nodes.back().outputs = node.outputs;
    }
}

}  // namespace backplane::codegen::gpu
