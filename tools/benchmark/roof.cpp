// roof THREADS  prints, as JSON, how fast that many threads can multiply and add floats, and read memory.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int rounds = 9;
constexpr std::size_t steps = 10'000'000;
/// Far more than any cache.
constexpr std::size_t floats_read = std::size_t{1} << 27U;

/// Keeps the compiler from dropping the work.
std::atomic<float> sink = 0;

template <int lanes>
struct Floats {
    // GCC ignores the attribute on an alias that depends on a template's parameter.
    typedef float Vector __attribute__((vector_size(lanes * sizeof(float))));
};

/// Returns the number of operations. Twelve sums hide the latency of two or three multipliers.
template <int lanes>
[[gnu::always_inline]] inline double multiply_and_add() {
    using Vector = Floats<lanes>::Vector;
    constexpr int chains = 12;
    std::array<Vector, chains> sums{};
    for (Vector& sum : sums) sum += sink.load();
    const Vector factor = Vector{} + 0.5F;
    for (std::size_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
        for (int chain = 0; chain < chains; ++chain) sums[chain] = (sums[chain] * factor) + factor;
    }
    for (const Vector& sum : sums) sink = sum[0] + sum[lanes - 1];
    return 2.0 * lanes * chains * steps;
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] double multiply_and_add_avx512() {
    return multiply_and_add<16>();
}

[[gnu::target("avx2,fma")]] double multiply_and_add_avx2() {
    return multiply_and_add<8>();
}
#endif

double multiply_and_add_widest() {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) return multiply_and_add_avx512();
    if (__builtin_cpu_supports("fma")) return multiply_and_add_avx2();
#endif
    return multiply_and_add<4>();
}

/// Returns the number of bytes. One element of a cache line fetches all of it, and several streams fetch
/// faster than one.
double read_lines(const float* data, std::size_t count) {
    constexpr std::size_t line = 16;
    std::array<float, 4> sums{};
    const std::size_t part = count / sums.size();
    for (std::size_t at = 0; at < part; at += line) {
#pragma GCC unroll 4
        for (std::size_t stream = 0; stream < sums.size(); ++stream)
            sums[stream] += data[(stream * part) + at];
    }
    for (const float sum : sums) sink = sum;
    return static_cast<double>(count * sizeof(float));
}

/// The best of several rounds, in billions a second of what `work(thread)` counts.
template <typename Work>
double best_rate(std::size_t threads, const Work& work) {
    double best = 0;
    for (int round = 0; round < rounds; ++round) {
        std::atomic<double> done = 0;
        const auto start = std::chrono::steady_clock::now();
        std::vector<std::jthread> workers;
        workers.reserve(threads);
        for (std::size_t thread = 0; thread < threads; ++thread)
            workers.emplace_back([&, thread] { done += work(thread); });
        workers.clear();
        best = std::max(
            best,
            done /
                std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
    }
    return best;
}

}  // namespace

int main(int count, char** words) try {
    const std::size_t threads = std::max<std::size_t>(count > 1 ? std::stoul(words[1]) : 1, 1);
    const double peak = best_rate(threads, [](std::size_t) { return multiply_and_add_widest(); });
    const std::vector<float> data(floats_read, 1);
    const std::size_t share = floats_read / threads;
    const double bandwidth =
        best_rate(threads, [&](std::size_t thread) { return read_lines(&data[thread * share], share); });
    std::cout << R"({"gflops": )" << peak << R"(, "gigabytes_per_second": )" << bandwidth << "}\n";
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
