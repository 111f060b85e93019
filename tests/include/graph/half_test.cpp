#include <bit>

#include <catch2/catch_test_macros.hpp>

#include <backplane/half.hpp>

namespace backplane {
namespace {

template <typename Float>
double decode(int bits) {
    return static_cast<double>(std::bit_cast<Float>(static_cast<std::uint16_t>(bits)));
}

template <typename Float>
int encode(double value) {
    return std::bit_cast<std::uint16_t>(Float(value));
}

/// The first finite pattern for which rounding at or around the tie above it goes wrong, or -1.
template <typename Float>
int first_misrounded(int infinity_bits) {
    for (int bits = 0; bits + 1 < infinity_bits; ++bits) {
        const double value = decode<Float>(bits);
        const double tie = (value + decode<Float>(bits + 1)) / 2;
        const bool right = encode<Float>(value) == bits && encode<Float>(-value) == (bits | 0x8000) &&
                           encode<Float>(tie) == bits + (bits % 2) &&
                           encode<Float>(std::nextafter(tie, 0)) == bits &&
                           encode<Float>(std::nextafter(tie, 1e300)) == bits + 1;
        if (!right) return bits;
    }
    return -1;
}

TEST_CASE("Half has the landmarks of IEEE binary16") {
    CHECK(decode<Half>(0x3c00) == 1);
    CHECK(decode<Half>(0xc100) == -2.5);
    CHECK(decode<Half>(0x0001) == 0x1p-24);
    CHECK(decode<Half>(0x0400) == 0x1p-14);
    CHECK(decode<Half>(0x7bff) == 65504);
    CHECK(std::isinf(decode<Half>(0x7c00)));
    CHECK(std::isnan(decode<Half>(0x7c01)));
}

TEST_CASE("BrainHalf is the upper half of a float") {
    int mismatches = 0;
    for (std::uint32_t bits = 0; bits <= 0xffff; ++bits) {
        const double expected = std::bit_cast<float>(bits << 16U);
        const double found = decode<BrainHalf>(static_cast<int>(bits));
        mismatches += found == expected || (std::isnan(found) && std::isnan(expected)) ? 0 : 1;
    }
    CHECK(mismatches == 0);
}

TEST_CASE("every 16-bit float rounds to nearest with ties to even") {
    CHECK(first_misrounded<Half>(0x7c00) == -1);
    CHECK(first_misrounded<BrainHalf>(0x7f80) == -1);
}

TEST_CASE("16-bit floats overflow to infinity, underflow to zero and keep NaN") {
    CHECK(encode<Half>(65519.99) == 0x7bff);
    CHECK(encode<Half>(65520) == 0x7c00);
    CHECK(encode<Half>(-1e300) == 0xfc00);
    CHECK(encode<Half>(-1e-300) == 0x8000);
    CHECK(encode<BrainHalf>(std::numeric_limits<float>::max()) == 0x7f80);
    CHECK(std::isnan(static_cast<double>(Half(std::nan("")))));
    CHECK(std::isnan(static_cast<double>(BrainHalf(std::nan("")))));
}

}  // namespace
}  // namespace backplane
