#include <barrier>
#include <fstream>
#include <future>
#include <set>
#include <thread>

#include "endurance/heap.hpp"
#include "endurance/models.hpp"
#include "temporary_folder.hpp"

namespace backplane::testing {
namespace {

namespace fs = std::filesystem;

std::int64_t entries_in(const fs::path& folder) {
    return std::distance(fs::directory_iterator(folder), {});
}

/// A number of a status file of /proc.
std::int64_t status_of(const fs::path& file, std::string_view key) {
    std::ifstream status(file);
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(key)) return std::stoll(line.substr(key.size() + 1));
    }
    throw std::runtime_error(concatenate(file, " has no ", key));
}

struct Holdings {
    std::int64_t heap = heap_bytes();
    std::int64_t resident_kib = status_of("/proc/self/status", "VmRSS");
    std::int64_t threads = entries_in("/proc/self/task");
    std::int64_t descriptors = entries_in("/proc/self/fd");
    std::int64_t mappings = [] {
        std::ifstream maps("/proc/self/maps");
        return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
    }();
};

/// The heap's bound is far below one smallest block for each run or load.
void check_flat(const Holdings& before, const Holdings& after) {
    CHECK(after.heap - before.heap <= 8192);
    CHECK(after.threads <= before.threads);
    CHECK(after.descriptors == before.descriptors);
    if (sanitizer_owns_heap) return;
    CHECK(after.resident_kib - before.resident_kib <= 2048);
    CHECK(after.mappings - before.mappings <= 8);
}

TEST_CASE("eight threads run shared and separate models 100,000 times, in flat memory") {
    constexpr int threads = 8;
    constexpr int warming_runs = 1000;
    constexpr int runs = 100'000 / threads;
    const Runtime runtime({.threads = 4});
    const CompiledModel shared(runtime, layer(-1), {.devices = "cpu"});
    std::vector<Holdings> holdings;
    holdings.reserve(2);
    // NOLINTNEXTLINE(bugprone-exception-escape): a barrier demands it, and a failure should end the test.
    std::barrier checkpoint(threads, [&]() noexcept { holdings.emplace_back(); });

    const auto serve = [&](int thread) {
        std::array contexts{Context(shared),
                            Context(CompiledModel(runtime, layer(thread), {.devices = "cpu"}))};
        int right = 0;
        for (int run = -warming_runs; run < runs; ++run) {
            if (run == 0) checkpoint.arrive_and_wait();
            // Shapes change in every few runs, and some are large enough for the pool.
            const int turn = run + warming_runs;
            Floats x(turn % 500 < 2 ? 60'000 : 2 * (1 + (turn / 4 % 5)));
            for (std::size_t i = 0; i < x.size(); ++i)
                x[i] = static_cast<float>((turn + thread + (7 * i)) % 101) - 50;
            const bool is_right =
                run_layer(contexts.at(turn % 2), x) == layer_of(x, turn % 2 == 0 ? -1 : thread);
            right += is_right && run >= 0 ? 1 : 0;
        }
        checkpoint.arrive_and_wait();
        return right;
    };
    std::vector<std::future<int>> callers(threads);
    for (int thread = 0; thread < threads; ++thread)
        callers[thread] = std::async(std::launch::async, serve, thread);
    for (std::future<int>& caller : callers) CHECK(caller.get() == runs);
    check_flat(holdings.at(0), holdings.at(1));
}

TEST_CASE("1,000 loads and unloads leave nothing behind") {
    const bool is_whole_runtime = GENERATE(false, true);
    const TemporaryFolder folder;
    // A runtime that stays compiles each model anew, and the others find them in the cache.
    const RuntimeOptions options{
        .cache_folder = folder.path, .threads = 2, .cache_limit_mb = is_whole_runtime ? 10U : 0U};
    const Runtime lasting(options);
    const Floats x{1, 2, -3, 4};
    const auto cycle = [&](int count) {
        int right = 0;
        for (int load = 0; load < count; ++load) {
            Context context(CompiledModel(is_whole_runtime ? Runtime(options) : lasting, layer(load % 10),
                                          {.devices = "cpu"}));
            context.bind_input("x", Tensor::of({2, 2}, x));
            context.start();
            context.wait();
            right += floats_of(context.output("y")) == layer_of(x, load % 10) ? 1 : 0;
        }
        return right;
    };
    cycle(30);
    const Holdings before;
    const int right = cycle(1000);
    check_flat(before, Holdings());
    CHECK(right == 1000);
}

TEST_CASE("no thread of an idle process wakes") {
    const auto threads_now = [] { return std::set<fs::path>(fs::directory_iterator("/proc/self/task"), {}); };
    std::thread([] {}).join();  // A sanitizer may start a thread of its own with the first.
    const std::set<fs::path> others = threads_now();
    const Runtime runtime({.threads = 4, .isolation = GENERATE(Isolation::none, Isolation::full)});
    runtime.start_profile("ended");
    Context context(CompiledModel(runtime, layer(0), {.devices = "cpu"}));
    context.bind_input("x", Tensor::of({500'000, 2}, Floats(1'000'000, 1)));
    context.start();
    context.wait();
    runtime.stop_profile("ended");

    // Each thread's time on a processor, in nanoseconds.
    const auto busy_times = [&] {
        std::map<fs::path, std::int64_t> times;
        for (const fs::path& thread : threads_now()) {
            if (!others.contains(thread)) std::ifstream(thread / "schedstat") >> times[thread];
        }
        return times;
    };
    const auto is_still_for = [&](std::chrono::milliseconds time) {
        const auto before = busy_times();
        std::this_thread::sleep_for(time);
        return before == busy_times();
    };
    for (int tries = 0; tries < 20 && !is_still_for(std::chrono::milliseconds(200));) ++tries;
    REQUIRE(busy_times().begin()->second > 0);
    CHECK(is_still_for(std::chrono::milliseconds(1500)));
}

}  // namespace
}  // namespace backplane::testing
