#pragma once

#include <span>
#include <vector>

#include <backplane/graph/attributes.hpp>

namespace backplane::core {

std::int64_t element_count(std::span<const std::int64_t> sizes);

/// A view of dense, row-major elements in host memory. They may be unaligned.
template <typename Byte>
struct TensorView {
    DataType element;
    Integers sizes;
    Byte* data;

    [[nodiscard]] std::int64_t count() const { return element_count(sizes); }
};

using Operand = TensorView<const std::byte>;
using Result = TensorView<std::byte>;

// All arithmetic is done in three wide types: `double`, `std::int64_t` for signed integers, and
// `std::uint64_t` for unsigned ones and bool. `Wide` is one of them.

/// Reads elements from position `first` on. A float tensor can be read only as `double`.
template <typename Wide>
void load(const Operand& from, std::int64_t first, std::span<Wide> to);

/// Writes elements from position `first` on, converting them as `cast` does.
template <typename Wide>
void store(std::span<const Wide> from, const Result& to, std::int64_t first = 0);

template <typename Wide>
std::vector<Wide> load_all(const Operand& from) {
    std::vector<Wide> elements(from.count());
    load<Wide>(from, 0, elements);
    return elements;
}

/// Calls `work` with a zero of the wide type that holds every value of `type`.
template <typename Work>
void with_wide_type(DataType type, const Work& work) {
    if (is_floating(type)) {
        work(double{});
    } else if (is_signed_integer(type)) {
        work(std::int64_t{});
    } else {
        work(std::uint64_t{});
    }
}

}  // namespace backplane::core
