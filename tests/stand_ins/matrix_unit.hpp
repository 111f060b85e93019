#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <regex>

#include <catch2/catch_test_macros.hpp>

#include <backplane/error.hpp>

// A stand-in for x86's AMX, written from the instructions' definitions in Intel's manual. It fails the test
// where the processor would fault.

namespace backplane::stand_in {

class MatrixUnit {
public:
    /// Makes a module of LLVM IR call the stand-in in place of the instructions.
    static std::string redirect(std::string module) {
        const std::map<std::string, std::uintptr_t> functions{
            {"ldtilecfg", address_of(configure)},
            {"tilerelease", address_of(release)},
            {"tilezero", address_of(clear)},
            {"tileloadd64", address_of(load)},
            {"tilestored64", address_of(store)},
            {"tdpbusd", address_of(multiply<add_bytes>)},
            {"tdpbf16ps", address_of(multiply<add_halves>)}};
        for (const auto& [name, address] : functions) {
            module = std::regex_replace(module, std::regex(concatenate("@llvm.x86.", name)),
                                        concatenate("inttoptr (i64 ", address, " to ptr)"));
        }
        return module;
    }

    static bool is_released() { return palette == 0; }

private:
    /// Only the low byte is the caller's.
    using Byte = std::uint32_t;

    struct Register {
        std::size_t rows;
        std::size_t words;
        std::array<std::array<std::uint32_t, 16>, 16> data;
    };

    static inline std::uint8_t palette = 0;
    static inline std::array<Register, 8> registers;

    static std::uintptr_t address_of(auto* function) { return reinterpret_cast<std::uintptr_t>(function); }

    static Register& named(Byte number) {
        number &= 0xFFU;
        if (palette != 1 || registers.at(number).rows == 0) FAIL_CHECK("a register is not configured");
        return registers.at(number);
    }

    static void configure(const std::uint8_t* bytes) {
        palette = bytes[0];
        const auto is_zero = [&](int first, int end) {
            return std::count(bytes + first, bytes + end, 0) == end - first;
        };
        CHECK((palette == 1 && is_zero(1, 16) && is_zero(32, 48) && is_zero(56, 64)));
        for (std::size_t i = 0; i < registers.size(); ++i) {
            const std::size_t row_bytes = bytes[16 + (2 * i)] + (256U * bytes[17 + (2 * i)]);
            registers.at(i) = {bytes[48 + i], row_bytes / 4, {}};
            CHECK((row_bytes <= 64 && registers.at(i).rows <= 16));
        }
    }

    static void release() { palette = 0; }
    static void clear(Byte number) { named(number).data = {}; }

    static void load(Byte number, const std::byte* memory, std::int64_t stride) {
        Register& tile = named(number);
        for (std::size_t row = 0; row < tile.rows; ++row, memory += stride)
            std::memcpy(tile.data.at(row).data(), memory, tile.words * 4);
    }

    static void store(Byte number, std::byte* memory, std::int64_t stride) {
        const Register& tile = named(number);
        for (std::size_t row = 0; row < tile.rows; ++row, memory += stride)
            std::memcpy(memory, tile.data.at(row).data(), tile.words * 4);
    }

    static std::uint32_t add_bytes(std::uint32_t sum, std::uint32_t x, std::uint32_t y) {
        for (unsigned shift = 0; shift < 32; shift += 8)
            sum += static_cast<std::uint8_t>(x >> shift) * static_cast<std::int8_t>(y >> shift);
        return sum;
    }

    static std::uint32_t add_halves(std::uint32_t sum, std::uint32_t x, std::uint32_t y) {
        const auto half = [](std::uint32_t pair, unsigned shift) {
            return std::bit_cast<float>(pair >> shift << 16U);
        };
        return std::bit_cast<std::uint32_t>(std::bit_cast<float>(sum) + (half(x, 0) * half(y, 0)) +
                                            (half(x, 16) * half(y, 16)));
    }

    template <auto add>
    static void multiply(Byte result, Byte left, Byte right) {
        Register& sums = named(result);
        const Register& x = named(left);
        const Register& y = named(right);
        if (&sums == &x || &sums == &y || &x == &y || sums.rows != x.rows || x.words != y.rows ||
            sums.words != y.words)
            FAIL_CHECK("the registers do not fit each other");
        for (std::size_t row = 0; row < sums.rows; ++row) {
            for (std::size_t step = 0; step < x.words; ++step) {
                for (std::size_t column = 0; column < sums.words; ++column) {
                    std::uint32_t& sum = sums.data.at(row).at(column);
                    sum = add(sum, x.data.at(row).at(step), y.data.at(step).at(column));
                }
            }
        }
    }
};

}  // namespace backplane::stand_in
