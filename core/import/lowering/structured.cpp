#include "import/lowering/structured.hpp"

namespace backplane::core::lowering {

Tensor gather(Tensor data, const Integers& sources, Tensors indices, const Shape& shape, Indices kind) {
    indices.insert(indices.begin(), data);
    return apply(
        Op::gather, indices,
        {{"sources", sources}, {"shape", shape}, {"in_range", std::int64_t{kind == Indices::in_range}}});
}

Tensor scatter(Tensor data, const Integers& sources, Tensors indices, Tensor updates, Combiner combiner) {
    indices.insert(indices.begin(), {data, updates});
    return apply(Op::scatter, indices, {{"sources", sources}, {"combiner", to_attribute(combiner)}});
}

Tensor scan(Tensor x, std::size_t axis, Combiner combiner) {
    return apply(Op::scan, {x},
                 {{"axis", static_cast<std::int64_t>(axis)}, {"combiner", to_attribute(combiner)}});
}

Tensor ascending_order(Tensor x, std::size_t axis) {
    return apply_all(Op::sort, {x},
                     {{"axis", static_cast<std::int64_t>(axis)}, {"descending", std::int64_t{0}}})
        .back();
}

Tensor flattened(Tensor x) {
    return reshape(x, {x.type().element_count()});
}

Tensor position_of_extreme(Tensor x, std::size_t axis, Combiner extreme, bool last) {
    Tensor found = equal(x, reduce(x, {axis}, extreme));
    if (is_floating(x.element())) found = found | not_equal(x, x);
    const Tensor position = positions(x, axis);
    const Tensor neither = scalar_like(position, last ? 0 : x.dim(axis));
    return reduce(select(found, position, neither), {axis}, last ? Combiner::max : Combiner::min);
}

}  // namespace backplane::core::lowering
