#pragma once

// What CUDA and HIP give a kernel, for the host's compiler. One block runs at a time.

#include "kernel_interface.hpp"

static const StandInLaunch* stand_in_launch;

#define __global__
#define __device__
#define __shared__ __attribute__((section("stand_in_shared"))) static
#define __launch_bounds__(threads)                        \
    stand_in_bound() {}                                   \
    extern "C" const unsigned stand_in_threads = threads; \
    extern "C" void
#define threadIdx stand_in_launch->thread
#define blockIdx stand_in_launch->block
#define gridDim stand_in_launch->grid
#define __syncthreads stand_in_launch->barrier
#define __shfl_xor_sync(mask, value, distance) __shfl_xor(value, distance)
#define __uint_as_float(x) __builtin_bit_cast(float, unsigned(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
#define __longlong_as_double(x) __builtin_bit_cast(double, x)
#define __double_as_longlong(x) __builtin_bit_cast(long long, x)

// The linker defines these if the kernel has shared memory.
extern "C" [[gnu::weak]] char __start_stand_in_shared[], __stop_stand_in_shared[];
extern "C" char* const stand_in_shared_bounds[] = {__start_stand_in_shared, __stop_stand_in_shared};

template <typename T>
T __shfl_xor(T value, int distance) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    bits = stand_in_launch->shuffle_xor(bits, distance);
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

#define STAND_IN_MATH(name)                     \
    template <typename... Rest>                 \
    float name(float x, Rest... rest) {         \
        return __builtin_##name##f(x, rest...); \
    }                                           \
    template <typename... Rest>                 \
    double name(double x, Rest... rest) {       \
        return __builtin_##name(x, rest...);    \
    }
STAND_IN_MATH(atan2)
STAND_IN_MATH(cos)
STAND_IN_MATH(erf)
STAND_IN_MATH(exp)
STAND_IN_MATH(floor)
STAND_IN_MATH(fma)
STAND_IN_MATH(fmod)
STAND_IN_MATH(log)
STAND_IN_MATH(pow)
STAND_IN_MATH(rint)
STAND_IN_MATH(sin)
STAND_IN_MATH(sqrt)
STAND_IN_MATH(tanh)

/// Reads a parameter as whatever type the kernel declares.
struct StandInParameter {
    const void* slot;

    template <typename T>
    T read(const T* /*type*/) const {
        return *static_cast<const T*>(slot);
    }
    template <typename T>
    T* read(T* const* /*type*/) const {
        return static_cast<T*>(stand_in_launch->translate(*static_cast<const unsigned long long*>(slot)));
    }
};

template <typename... Parameters>
void stand_in_measure(void (* /*kernel*/)(Parameters...), unsigned* sizes) {
    ((*sizes++ = sizeof(Parameters)), ...);
    *sizes = 0;
}

template <typename... Parameters>
void stand_in_call(void (*kernel)(Parameters...), const StandInLaunch* launch) {
    stand_in_launch = launch;
    void** next = launch->parameters;
    // Only between braces are arguments evaluated in order.
    struct Call {
        Call(void (*function)(Parameters...), Parameters... arguments) { function(arguments...); }
    };
    const Call call{kernel, StandInParameter{*next++}.read(static_cast<const Parameters*>(nullptr))...};
}
