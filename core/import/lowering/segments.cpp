#include "import/lowering/segments.hpp"

#include <limits>
#include <numeric>

namespace backplane::core::lowering {

Tensor rows(Tensor x, Tensor numbers) {
    return take(x, 0, numbers, Indices::unchecked);
}

Tensor per_row_of(Tensor x, Tensor factors) {
    return placed(factors, 0, x.rank());
}

Tensor Segments::combine(Operand initial, Tensor values, Combiner combiner) const {
    Integers sources(values.rank());
    std::iota(sources.begin(), sources.end(), 0);
    sources[0] = by_index;
    const Tensor start = broadcast(initial.beside(values), joined({{count}, values.dims(1)}));
    return scatter(start, sources, {per_row_of(values, of_row)}, values, combiner);
}

Tensor Segments::sizes() const {
    return combine(0, broadcast(scalar_like(of_row, 1.0), of_row.shape()), Combiner::add);
}

Tensor Segments::aggregate(Tensor values, std::string_view reduction) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (reduction == "sum") return combine(0, values, Combiner::add);
    const Tensor size = per_row_of(values, sizes());
    if (reduction == "mean")
        return combine(0, values, Combiner::add) / cast(maximum(size, 1), values.element());
    const Tensor extreme = reduction == "max" ? combine(-infinity, values, Combiner::max)
                                              : combine(infinity, values, Combiner::min);
    return select(size > 0, extreme, 0);
}

Tensor marks_reached(Tensor marks, const Dim& length) {
    return slice_axis(scan(Segments{marks, length + 1}.sizes(), 0, Combiner::add), 0, 0, length);
}

}  // namespace backplane::core::lowering
