#pragma once

#include <functional>

#include <backplane/sdk/provider.hpp>

// What a vendor writes for each operation of a `PerOperationProvider`.

namespace backplane {

/// A dense, row-major tensor in the provider's memory.
struct DeviceTensor {
    DeviceBuffer buffer;  ///< Often a range of a larger allocation, so mind its offset.
    DataType element;
    std::span<const std::int64_t> shape;
    std::int64_t count;  ///< Of elements.

    /// Only if `is_host_accessible(buffer)`. It may be aligned to no more than an element.
    template <typename T>
    [[nodiscard]] T* data() const {
        return host_address<T>(buffer);
    }
};

/// One node in one run. Results overlap neither operands nor each other, and are not all empty; operands
/// may be. Work that is queued on `stream` must copy what it needs of the tensors, and leave `services`
/// alone. All else that is referred to here lasts until that work ends.
struct OperationCall {
    /// In elements. A larger constant of `graph` has no `weight` any more: it is only among the operands.
    static constexpr std::int64_t largest_readable_constant = 1024;

    const Graph& graph;
    const Node& node;
    std::span<const DeviceTensor> operands;
    std::span<const DeviceTensor> results;
    const SymbolValues& symbols;
    const CompilationOptions& options;
    Stream* stream;  ///< If set, the work may be queued on it; if not, it ends in the call.
    const Services& services;

    /// An entry of an attribute of the type `dims`, such as a convolution's "low", in this run.
    [[nodiscard]] std::int64_t dim(std::string_view attribute, std::size_t index) const {
        return evaluate(node.dims(attribute).at(index), symbols);
    }
};

struct OperationKernel {
    /// A name from docs/operations.md, or a custom operator's full name.
    std::string operation;
    /// Each operand and result must have one of these. Exempt are those whose type the operation fixes:
    /// conditions, comparisons' results and indices.
    std::vector<DataType> types;
    /// Any thread may call it, also at the same time. It throws to fail the run.
    std::function<void(const OperationCall&)> run;
    /// A further test of a node whose types fit. Its shapes may be symbolic.
    std::function<Support(const Graph&, const Node&)> condition = {};
    /// Whether `run` repeats axes of size 1 by itself. It then gets the operand of a `broadcast` in place of
    /// the result, which is never stored.
    bool broadcasts = false;
};

}  // namespace backplane
