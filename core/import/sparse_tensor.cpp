#include "import/sparse_tensor.hpp"

#include <cstring>

#include "import/stored_tensor.hpp"

namespace backplane::core {
namespace {

/// ONNX asks for int64, but ONNX Runtime's tools write the narrowest type that fits.
Integers integers_of(const ConstantTensor& indices) {
    const DataType element = indices.type.element;
    expect(is_signed_integer(element) && !is_storage_only(element), "its indices are ", element,
           ", not signed integers");
    const std::span<const std::byte> bytes = indices.elements->bytes();
    const std::size_t width = size_of(element);
    Integers numbers(bytes.size() / width);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        const std::span<const std::byte> stored = bytes.subspan(i * width, width);
        numbers[i] = stored.back() >= std::byte{0x80} ? -1 : 0;
        std::memcpy(&numbers[i], stored.data(), width);
    }
    return numbers;
}

/// `extents` bound the coordinates of one index.
Integers positions_of(const Integers& coordinates, std::int64_t count, const Integers& extents) {
    Integers positions(count);
    for (std::size_t i = 0; i < positions.size(); ++i) {
        const auto index = std::span(coordinates).subspan(i * extents.size(), extents.size());
        for (std::size_t axis = 0; axis < extents.size(); ++axis) {
            if (index[axis] < 0 || index[axis] >= extents[axis]) {
                fail(ErrorCode::invalid_model, "its index ", list_text(index), " is outside ",
                     list_text(extents));
            }
            positions[i] = (positions[i] * extents[axis]) + index[axis];
        }
    }
    return positions;
}

}  // namespace

ConstantTensor SparseTensors::dense(const ConstantTensor& values, const ConstantTensor& indices,
                                    std::span<const std::int64_t> sizes) {
    const TensorType type = stored_type(values.type.element, sizes);
    if (elements_per_byte(type.element) > 1) {
        fail(ErrorCode::unsupported, "sparse tensors of ", type.element, " are not supported");
    }
    const std::int64_t byte_size = type.byte_size().offset();
    if (byte_size > bytes_left_) {
        fail(ErrorCode::unsupported, "with ", type,
             ", the sparse tensors take over 2 GiB once dense. Save them as dense external data.");
    }
    bytes_left_ -= byte_size;

    expect(values.type.rank() == 1, "its values are ", values.type, ", not a list");
    const Dim& count = values.type.shape.front();
    const bool is_flat = indices.type.shape == Shape{count};
    expect(is_flat || indices.type.shape == Shape{count, std::ssize(sizes)}, "its indices are ", indices.type,
           ", which does not suit ", count, " values of ", type);
    const Integers extents =
        is_flat ? Integers{type.element_count().offset()} : Integers(sizes.begin(), sizes.end());
    const Integers positions = positions_of(integers_of(indices), count.offset(), extents);

    const std::size_t width = size_of(type.element);
    std::vector<std::byte> elements(byte_size);
    std::vector<bool> is_given(elements.size() / width);
    for (std::size_t i = 0; i < positions.size(); ++i) {
        expect(!is_given[positions[i]], "it gives element ", positions[i], " twice");
        is_given[positions[i]] = true;
        std::memcpy(&elements[positions[i] * width], &values.elements->bytes()[i * width], width);
    }
    return {type, make_weight(std::move(elements))};
}

}  // namespace backplane::core
