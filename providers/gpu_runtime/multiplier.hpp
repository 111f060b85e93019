#pragma once

#include "codegen/gpu/launch_plan.hpp"
#include "gpu_runtime/functions.hpp"

namespace backplane::gpu_runtime {

/// Says where one of a plan's places is.
using Locator = std::function<Address(const codegen::gpu::Place&)>;

/// Strides count elements.
struct Matrices {
    Address address = 0;
    std::int64_t batch_stride = 0;
    std::int64_t row_stride = 0;
};

/// A launch of a `LibraryProduct`, with its sizes and addresses.
struct ProductCall : codegen::gpu::LibraryProduct {
    ProductCall(const codegen::gpu::Launch& launch, const Locator& locate);

    std::int64_t batches;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    Matrices left;
    Matrices right;
    Matrices result;
    Matrices bias;
    Matrices addend;
    Address workspace;
    Size workspace_bytes;
};

/// A vendor's library of matrix products, on one device. Any thread may use it.
class Multiplier {
public:
    virtual ~Multiplier() = default;

    /// Only the alignment of the addresses matters.
    [[nodiscard]] virtual bool takes(const ProductCall& call) const = 0;
    virtual void multiply(const ProductCall& call, Handle stream) const = 0;
};

}  // namespace backplane::gpu_runtime
