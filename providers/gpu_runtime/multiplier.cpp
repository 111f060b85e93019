#include "gpu_runtime/multiplier.hpp"

namespace backplane::gpu_runtime {

ProductCall::ProductCall(const codegen::gpu::Launch& launch, const Locator& locate)
    : LibraryProduct(launch.step->product.value()),
      batches(launch.arguments[0]),
      rows(launch.arguments[1]),
      columns(launch.arguments[2]),
      depth(launch.arguments[3]),
      workspace(locate(launch.places.back())),
      workspace_bytes(launch.places.back().bytes) {
    std::span<const std::int64_t> figures = std::span(launch.arguments).subspan(4);
    auto place = launch.places.begin();
    const auto next = [&](DataType element) {
        const auto own = std::exchange(figures, figures.subspan(3));
        return Matrices{locate(*place++) + (static_cast<Address>(own[0]) * size_of(element)), own[1], own[2]};
    };
    left = next(factors);
    right = next(factors);
    result = next(DataType::f32);
    if (has_bias) bias = next(DataType::f32);
    if (has_addend) addend = next(DataType::f32);
}

}  // namespace backplane::gpu_runtime
