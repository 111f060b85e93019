#pragma once

// The instructions of NVIDIA's and AMD's matrix units, for the host's compiler.

#include "kernel_prelude.hpp"

#define __cvta_generic_to_shared(address) (address)

inline float stand_in_widen(_Float16 x) {
    return x;
}
/// From bf16.
inline float stand_in_widen(short bits) {
    return __uint_as_float(unsigned(bits) << 16U);
}

/// Calls `compute` with the lane's number and all lanes' operands, which stay as they are meanwhile.
template <typename Operands, typename Compute>
void stand_in_together(const Operands& own, Compute compute) {
    compute(threadIdx.x % stand_in_launch->warp,
            reinterpret_cast<const Operands* const*>(stand_in_launch->show(&own)));
    stand_in_launch->show(&own);
}

/// Lane `16 * g + l` has line `l` of each factor: all of its depth in a wave of 32, and quarter `g` in one
/// of 64.
template <unsigned wave, typename Factor, typename Sums>
Sums stand_in_amd_product(Factor left, Factor right, Sums sums) {
    if (wave != stand_in_launch->warp) __builtin_trap();
    const struct Operands {
        Factor left;
        Factor right;
    } own{left, right};
    stand_in_together(own, [&](unsigned lane, const Operands* const* lanes) {
        for (unsigned i = 0; i < 256 / wave; ++i) {
            const unsigned row = wave == 64 ? (lane / 16 * 4) + i : (2 * i) + (lane / 16);
            for (unsigned step = 0; step < 16; ++step) {
                const unsigned group = wave == 64 ? step / 4 : lane / 16;
                const unsigned part = wave == 64 ? step % 4 : step;
                sums[i] += stand_in_widen(lanes[(16 * group) + row]->left[part]) *
                           stand_in_widen(lanes[(16 * group) + (lane % 16)]->right[part]);
            }
        }
    });
    return sums;
}

#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, ...) stand_in_amd_product<64>(a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, ...) stand_in_amd_product<64>(a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 stand_in_amd_product<32>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 stand_in_amd_product<32>

/// One instruction of PTX. Which lane has which element is left open there, so here each has a run of them,
/// line by line.
class StandInPtx {
public:
    StandInPtx(const char* text, const void* const* operands) : text_(text), operands_(operands) {}

    void run() const {
        if (has("cvt.")) return convert();
        if (has("wmma.load.")) return load();
        if (has("wmma.mma.")) return multiply();
        if (!has("wmma.store.d.sync.aligned.row.")) __builtin_trap();
        auto* results = reinterpret_cast<float*>(aligned_rows(8, sizeof(float)));
        for (unsigned i = 0, item = lane_ * 8; i < 8; ++i, ++item)
            results[(item / 16 * at<unsigned>(9)) + (item % 16)] = at<float>(i);
    }

private:
    struct Factors {
        float left[8];
        float right[8];
    };

    bool has(const char* word) const { return __builtin_strstr(text_, word) != nullptr; }
    template <typename T>
    T& at(unsigned operand) const {
        return *static_cast<T*>(const_cast<void*>(operands_[operand]));
    }

    /// From an address and the stride after it.
    char* aligned_rows(unsigned operand, unsigned element_bytes) const {
        char* start = at<char*>(operand);
        if ((reinterpret_cast<unsigned long>(start) | (at<unsigned>(operand + 1) * element_bytes)) % 32 != 0)
            __builtin_trap();
        return start;
    }

    void convert() const {
        if (has("cvt.rna.tf32.f32 %0, %0")) {
            const float x = at<float>(0);
            if (x == x) at<unsigned>(0) = (at<unsigned>(0) + 0x1000U) & ~0x1fffU;
        } else if (has("cvt.rn.bf16.f32")) {
            at<__bf16>(0) = static_cast<__bf16>(at<float>(1));
        } else {
            at<_Float16>(0) = static_cast<_Float16>(at<float>(1));
        }
    }

    void load() const {
        const bool has_dense_lines = has("load.a") == has(".row.");
        const char* panel = aligned_rows(registers_, element_bytes_);
        const unsigned stride = at<unsigned>(registers_ + 1);
        char held[32] = {};
        for (unsigned i = 0, item = lane_ * share_; i < share_; ++i, ++item) {
            const unsigned line = item / depth_;
            const unsigned step = item % depth_;
            const unsigned offset = has_dense_lines ? (line * stride) + step : (step * stride) + line;
            __builtin_memcpy(held + (i * element_bytes_), panel + (offset * element_bytes_), element_bytes_);
        }
        for (unsigned i = 0; i < registers_; ++i) __builtin_memcpy(&at<unsigned>(i), held + (4 * i), 4);
    }

    [[nodiscard]] float element(unsigned first_register, unsigned i) const {
        if (depth_ == 8) return __uint_as_float(at<unsigned>(first_register + i) & ~0x1fffU);
        const auto bits = static_cast<short>(at<unsigned>(first_register + (i / 2)) >> (i % 2 * 16));
        return registers_ == 4 ? stand_in_widen(bits) : stand_in_widen(__builtin_bit_cast(_Float16, bits));
    }

    void multiply() const {
        Factors own{};
        for (unsigned i = 0; i < share_; ++i) {
            own.left[i] = element(8, i);
            own.right[i] = element(8 + registers_, i);
        }
        stand_in_together(own, [&](unsigned lane, const Factors* const* lanes) {
            for (unsigned i = 0, item = lane * 8; i < 8; ++i, ++item) {
                for (unsigned step = 0; step < depth_; ++step) {
                    const unsigned left = (item / 16 * depth_) + step;
                    const unsigned right = (item % 16 * depth_) + step;
                    at<float>(i) += lanes[left / share_]->left[left % share_] *
                                    lanes[right / share_]->right[right % share_];
                }
            }
        });
    }

    const char* text_;
    const void* const* operands_;
    unsigned lane_ = threadIdx.x % 32;
    unsigned depth_ = has("tf32") ? 8 : 16;
    unsigned element_bytes_ = has("tf32") ? 4 : 2;
    unsigned registers_ = has("tf32") || has("bf16") ? 4 : 8;
    unsigned share_ = 16 * depth_ / 32;  ///< A lane's elements of a factor.
};

/// The stand-in compiler turns each `asm` into a call of this.
template <typename... Operands>
void stand_in_ptx(const char* text, const Operands&... operands) {
    const void* const addresses[] = {&operands...};
    StandInPtx(text, addresses).run();
}
