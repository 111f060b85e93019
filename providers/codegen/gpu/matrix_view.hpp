#pragma once

#include "codegen/fusion.hpp"

namespace backplane::codegen::gpu {

/// The indices that count the batches, rows and columns of some matrices. Each list is one row-major
/// position.
struct MatrixIndices {
    Coordinates batch;
    Coordinates row;
    Coordinates column;
};

/// Matrices that lie in a stored value at fixed strides. All figures count elements.
struct MatrixView {
    ValueId value;
    Dim offset;
    Dim batch_stride;
    Dim row_stride;
    Dim column_stride;

    /// Absent unless the position of `element` in its value is linear in the three.
    static std::optional<MatrixView> of(const Graph& graph, const Access& element,
                                        const MatrixIndices& indices);
    /// Adds a value to the graph.
    static MatrixView in_new_value(Graph& graph, DataType element, const MatrixIndices& indices);

    /// Whether each row is dense and ends before the next starts.
    [[nodiscard]] bool has_dense_rows(const MatrixIndices& indices) const;
    [[nodiscard]] bool has_dense_columns(const MatrixIndices& indices) const;
};

}  // namespace backplane::codegen::gpu
