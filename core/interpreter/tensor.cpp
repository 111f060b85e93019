#include "interpreter/tensor.hpp"

#include <bit>
#include <cstring>

#include <backplane/half.hpp>

namespace backplane::core {
namespace {

template <typename Work>
void with_stored_type(DataType type, const Work& work) {
    switch (type) {
        case DataType::boolean: return work(bool{});
        case DataType::i8: return work(std::int8_t{});
        case DataType::i16: return work(std::int16_t{});
        case DataType::i32: return work(std::int32_t{});
        case DataType::i64: return work(std::int64_t{});
        case DataType::u8: return work(std::uint8_t{});
        case DataType::u16: return work(std::uint16_t{});
        case DataType::u32: return work(std::uint32_t{});
        case DataType::u64: return work(std::uint64_t{});
        case DataType::f16: return work(Half());
        case DataType::bf16: return work(BrainHalf());
        case DataType::f32: return work(float{});
        case DataType::f64: return work(double{});
        default: fail(ErrorCode::unsupported, type, " is not supported");
    }
}

/// Keeps inexactness in the last bit, so that rounding again to a narrow float equals rounding once.
template <typename Integer>
double round_to_odd(Integer value) {
    const bool negative = std::cmp_less(value, 0);
    const auto bits = static_cast<std::uint64_t>(value);
    std::uint64_t magnitude = negative ? 0 - bits : bits;
    constexpr std::uint64_t excess = (std::uint64_t{1} << 11U) - 1;
    if (std::bit_width(magnitude) > std::numeric_limits<double>::digits && (magnitude & excess) != 0) {
        magnitude = (magnitude & ~excess) | (excess + 1);
    }
    return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

template <typename Stored, typename Wide>
Stored narrow(Wide value) {
    if constexpr (std::is_same_v<Stored, bool>) {
        return value != 0;
    } else if constexpr (std::is_integral_v<Stored> && std::is_floating_point_v<Wide>) {
        using Limits = std::numeric_limits<Stored>;
        if (value >= static_cast<double>(Limits::max())) return Limits::max();
        if (value <= static_cast<double>(Limits::min())) return Limits::min();
        return std::isnan(value) ? Stored{} : static_cast<Stored>(value);
    } else if constexpr (std::is_class_v<Stored> && std::is_integral_v<Wide>) {
        return Stored(round_to_odd(value));
    } else {
        return static_cast<Stored>(value);
    }
}

template <typename Wide, typename Stored>
Wide widen(const std::byte* bytes) {
    if constexpr (std::is_same_v<Stored, bool>) {
        return *bytes != std::byte{0} ? 1 : 0;
    } else if constexpr (std::is_integral_v<Stored> || std::is_floating_point_v<Wide>) {
        Stored value{};
        std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
        return static_cast<Wide>(value);
    } else {
        fail(ErrorCode::internal, "floats cannot be read as integers");
    }
}

}  // namespace

std::int64_t element_count(std::span<const std::int64_t> sizes) {
    if (std::ranges::find(sizes, 0) != sizes.end()) return 0;
    std::int64_t count = 1;
    for (const std::int64_t size : sizes) count = detail::checked_multiply(count, size);
    return count;
}

template <typename Wide>
void load(const Operand& from, std::int64_t first, std::span<Wide> to) {
    with_stored_type(from.element, [&]<typename Stored>(Stored) {
        const std::byte* next = from.data + (first * sizeof(Stored));
        for (Wide& element : to) {
            element = widen<Wide, Stored>(next);
            next += sizeof(Stored);
        }
    });
}

template <typename Wide>
void store(std::span<const Wide> from, const Result& to, std::int64_t first) {
    with_stored_type(to.element, [&]<typename Stored>(Stored) {
        std::byte* next = to.data + (first * sizeof(Stored));
        for (const Wide element : from) {
            const auto value = narrow<Stored>(element);
            std::memcpy(next, &value, sizeof value);
            next += sizeof value;
        }
    });
}

template void load(const Operand&, std::int64_t, std::span<double>);
template void load(const Operand&, std::int64_t, std::span<std::int64_t>);
template void load(const Operand&, std::int64_t, std::span<std::uint64_t>);
template void store(std::span<const double>, const Result&, std::int64_t);
template void store(std::span<const std::int64_t>, const Result&, std::int64_t);
template void store(std::span<const std::uint64_t>, const Result&, std::int64_t);

}  // namespace backplane::core
