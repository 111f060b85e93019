#include "codegen/gpu/matrix_view.hpp"

namespace backplane::codegen::gpu {

std::optional<MatrixView> MatrixView::of(const Graph& graph, const Access& element,
                                         const MatrixIndices& indices) {
    if (!element.conditions.empty() || is_indirect(element)) return std::nullopt;
    const Dim position = linearize(element.at, graph.shape(element.value));
    Substitution origin;
    for (const Coordinates* axes : {&indices.batch, &indices.row, &indices.column}) {
        for (const Dim& index : *axes) {
            if (const std::string* name = index.as_symbol()) origin[*name] = 0;
        }
    }
    const Dim offset = substitute(position, origin);
    Dim explained = offset;
    const auto stride_over = [&](const Coordinates& axes) {
        Dim count = 0;
        Substitution step = origin;
        for (const Dim& index : axes) {
            if (index.as_symbol() == nullptr) continue;
            count = (count * extent_of({&index, 1})) + index;
            (step = origin)[*index.as_symbol()] = 1;
        }
        Dim stride = substitute(position, step) - offset;
        explained = explained + (count * stride);
        return stride;
    };
    MatrixView view{element.value, offset, stride_over(indices.batch), stride_over(indices.row),
                    stride_over(indices.column)};
    if (explained != position || !provably_at_most(0, view.batch_stride)) return std::nullopt;
    return view;
}

MatrixView MatrixView::in_new_value(Graph& graph, DataType element, const MatrixIndices& indices) {
    const Dim rows = extent_of(indices.row);
    const Dim columns = extent_of(indices.column);
    return {graph.add_value({element, {extent_of(indices.batch), rows, columns}}), 0, rows * columns, columns,
            1};
}

bool MatrixView::has_dense_rows(const MatrixIndices& indices) const {
    return column_stride == 1 && provably_at_most(extent_of(indices.column), row_stride);
}

bool MatrixView::has_dense_columns(const MatrixIndices& indices) const {
    return row_stride == 1 && provably_at_most(extent_of(indices.row), column_stride);
}

}  // namespace backplane::codegen::gpu
