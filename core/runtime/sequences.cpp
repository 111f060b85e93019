#include "runtime/sequences.hpp"

#include "import/lowering/axes.hpp"
#include "interpreter/tensor.hpp"

namespace backplane::core {
namespace {

/// Calls `copy` with each run of bytes of `part`, and with the place of that run in `whole`. The part starts
/// at `start` along `axis`, and has `size` positions there. Both are in host memory.
template <typename Copy>
void for_each_run(const UserTensor& whole, const UserTensor& part, std::size_t axis, std::int64_t start,
                  std::int64_t size, const Copy& copy) {
    if (elements_per_byte(whole.element) > 1)
        fail(ErrorCode::unsupported, "splitting or joining a sequence of ", whole.element,
             " is not supported");
    if (part.buffer.size == 0) return;
    const std::int64_t runs = element_count(std::span(whole.shape).first(axis));
    const std::int64_t stride = element_count(std::span(whole.shape).subspan(axis + 1)) *
                                static_cast<std::int64_t>(size_of(whole.element));
    for (std::int64_t run = 0; run < runs; ++run) {
        copy(std::span(host_address(part.buffer) + (run * size * stride), size * stride),
             host_address(whole.buffer) + (((run * whole.shape[axis]) + start) * stride));
    }
}

UserTensor on_host(const UserTensor& tensor) {
    return tensor.place() == nullptr ? tensor : *copy_on_host(tensor);
}

}  // namespace

Integers integers_of(const UserTensor& tensor) {
    return load_all<std::int64_t>({tensor.element, tensor.shape, snapshot(tensor)->bytes().data()});
}

SharedTensor integer_tensor(std::int64_t value, const Payer& payer) {
    auto tensor = std::make_shared<const UserTensor>(allocate_tensor(nullptr, DataType::i64, {}, payer));
    *host_address<std::int64_t>(tensor->buffer) = value;
    return tensor;
}

std::vector<SharedTensor> split_tensor(const UserTensor& whole, std::size_t axis, const Integers& sizes,
                                       bool keeps_axis, const Payer& payer) {
    const UserTensor source = on_host(whole);
    std::vector<SharedTensor> parts;
    std::int64_t start = 0;
    for (const std::int64_t size : sizes) {
        if (size < 0 || size > whole.shape[axis] - start) break;
        Integers shape = whole.shape;
        shape[axis] = size;
        if (!keeps_axis) shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
        parts.push_back(
            std::make_shared<const UserTensor>(allocate_tensor(nullptr, whole.element, shape, payer)));
        for_each_run(source, *parts.back(), axis, std::exchange(start, start + size), size,
                     [](std::span<std::byte> run, const std::byte* from) {
                         std::copy_n(from, run.size(), run.begin());
                     });
    }
    if (parts.size() != sizes.size() || start != whole.shape[axis]) {
        fail(ErrorCode::invalid_argument, "parts of ", list_text(sizes), " do not make up axis ", axis,
             " of ", type_text(whole.element, whole.shape));
    }
    return parts;
}

SharedTensor join_tensors(std::span<const SharedTensor> parts, std::int64_t axis, bool adds_axis,
                          const Payer& payer) {
    if (parts.empty()) fail(ErrorCode::invalid_argument, "the sequence is empty");
    const UserTensor& first = *parts.front();
    const std::size_t along = lowering::resolve_axis(axis, first.shape.size() + (adds_axis ? 1 : 0));
    const auto size_along = [&](const UserTensor& part) { return adds_axis ? 1 : part.shape[along]; };
    std::int64_t total = 0;
    for (const SharedTensor& part : parts) {
        Integers expected = first.shape;
        if (!adds_axis && part->shape.size() == expected.size()) expected[along] = part->shape[along];
        if (part->element != first.element || part->shape != expected) {
            fail(ErrorCode::invalid_argument, "cannot join ", type_text(first.element, first.shape), " and ",
                 type_text(part->element, part->shape));
        }
        total = detail::checked_add(total, size_along(*part));
    }
    Integers shape = first.shape;
    if (adds_axis) shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(along), 0);
    shape[along] = total;
    auto whole = std::make_shared<const UserTensor>(allocate_tensor(nullptr, first.element, shape, payer));
    std::int64_t start = 0;
    for (const SharedTensor& part : parts) {
        const std::int64_t size = size_along(*part);
        for_each_run(*whole, on_host(*part), along, std::exchange(start, start + size), size,
                     [](std::span<const std::byte> run, std::byte* to) { std::ranges::copy(run, to); });
    }
    return whole;
}

}  // namespace backplane::core
