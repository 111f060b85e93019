#include <future>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers.hpp>

#include <backplane/sdk/caching_memory.hpp>
#include <backplane/sdk/host_memory.hpp>
#include <backplane/sdk/host_timer_profiler.hpp>
#include <backplane/sdk/owned_buffer.hpp>
#include <backplane/sdk/run_statistics.hpp>
#include <backplane/sdk/worker_stream.hpp>

using namespace backplane;
using namespace std::chrono_literals;

namespace {

struct SmallMemory final : HostMemory {
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        if (size > capacity - used()) fail(ErrorCode::out_of_memory, "full");
        ++allocations;
        return HostMemory::allocate((size + page - 1) / page * page, alignment);
    }
    [[nodiscard]] MemoryInfo info() const override {
        return {.total_bytes = capacity, .free_bytes = capacity - used()};
    }
    [[nodiscard]] std::uint64_t used() const { return *HostMemory::info().allocated_bytes; }

    std::uint64_t capacity = 10'000;
    std::uint64_t page = 1;
    std::atomic<int> allocations = 0;
};

void on_four_threads(const std::function<void(int)>& work) {
    std::array<std::future<void>, 4> threads;
    for (int index = 0; index < 4; ++index) threads.at(index) = std::async(std::launch::async, work, index);
    for (auto& thread : threads) thread.get();
}

[[noreturn]] void lose_device() {
    fail(ErrorCode::device_lost, "lost");
}

}  // namespace

TEST_CASE("a cached buffer serves a similar size, but not a stricter alignment or a much smaller size") {
    SmallMemory device;
    {
        CachingMemory memory(device, 8192);
        const DeviceBuffer first = memory.allocate(900, 64);
        memory.free(first);
        const DeviceBuffer aligned = memory.allocate(900, 4096);
        const DeviceBuffer small = memory.allocate(300, 64);
        const DeviceBuffer similar = memory.allocate(1000, 32);
        CHECK((similar.handle == first.handle && similar.size == 1000 && device.allocations == 3));
        CHECK(std::bit_cast<std::uintptr_t>(aligned.handle) % 4096 == 0);
        CHECK_THROWS_AS(memory.allocate(8, 3), Error);
        for (const DeviceBuffer& buffer : {aligned, small, similar}) memory.free(buffer);
    }
    CHECK(device.used() == 0);
}

TEST_CASE("a buffer is reused even if the driver rounded it up to a page") {
    SmallMemory device;
    device.page = 4096;
    CachingMemory memory(device, 8192);
    for (int turn = 0; turn < 3; ++turn) memory.free(memory.allocate(300, 8));
    CHECK((device.allocations == 1 && memory.cached_bytes() == 4096));
}

TEST_CASE("the cache keeps the newest buffers within its cap, and counts them as free") {
    SmallMemory device;
    CachingMemory memory(device, 2048);
    const std::array buffers{memory.allocate(1024, 8), memory.allocate(1024, 8), memory.allocate(1000, 8),
                             memory.allocate(3000, 8)};
    CHECK((memory.info().allocated_bytes == 6048U && memory.info().free_bytes == 10'000U - 6072));
    for (const DeviceBuffer& buffer : buffers) memory.free(buffer);
    CHECK((memory.cached_bytes() == 2048 && device.used() == 2048));
    const MemoryInfo info = memory.info();
    CHECK((info.allocated_bytes == 0U && info.peak_allocated_bytes == 6048U && info.free_bytes == 10'000U));
    memory.trim(1024);
    const DeviceBuffer newest = memory.allocate(1024, 8);
    CHECK((newest.handle == buffers[2].handle && device.allocations == 4));
    memory.free(newest);
    memory.trim();
    CHECK(device.used() == 0);
}

TEST_CASE("neither the cache nor its rounding makes a device run out of memory") {
    SmallMemory device;
    CachingMemory memory(device, UINT64_MAX);
    memory.free(memory.allocate(4096, 8));
    const DeviceBuffer all = memory.allocate(10'000, 8);
    CHECK_THROWS_WITH(memory.allocate(1, 8), "full");
    CHECK_THROWS_WITH(memory.allocate(UINT64_MAX, 8), "full");
    memory.free(all);
    CHECK(memory.info().allocated_bytes == 0U);
}

TEST_CASE("a buffer that queued work uses is neither reused nor given back before that ends") {
    SmallMemory device;
    CachingMemory memory(device, 8192);
    WorkerStream stream;
    std::promise<void> gate;
    const DeviceBuffer busy = memory.allocate(512, 8);
    WorkerStream::submit(&stream, [&] { gate.get_future().wait(); });
    memory.free_after(busy, stream.record());
    const DeviceBuffer other = memory.allocate(512, 8);
    gate.set_value();
    stream.synchronize();
    const DeviceBuffer again = memory.allocate(512, 8);
    CHECK((other.handle != busy.handle && again.handle == busy.handle));

    WorkerStream held(WorkStart::when_awaited);
    std::uint64_t used_then = 0;
    WorkerStream::submit(&held, [&] { used_then = device.used(); });
    memory.free_after(again, held.record());
    memory.trim();
    CHECK((used_then == 1024 && device.used() == 512));
    memory.free(other);
}

TEST_CASE("threads that share a cache never share a buffer") {
    HostMemory device;
    CachingMemory memory(device, 4096);
    std::atomic<int> overwritten = 0;
    on_four_threads([&](int thread) {
        for (std::uint64_t round = 0; round < 2000; ++round) {
            const DeviceBuffer buffer = memory.allocate(4 + (round * 37 % 2000), 8);
            *host_address<int>(buffer) = thread;
            if (round % 16 == 0) std::this_thread::yield();
            overwritten += *host_address<int>(buffer) != thread ? 1 : 0;
            memory.free(buffer);
        }
    });
    CHECK((overwritten == 0 && memory.info().allocated_bytes == 0U));
    CHECK((memory.cached_bytes() <= 4096 && device.info().allocated_bytes == memory.cached_bytes()));
}

TEST_CASE("an owned buffer is freed once, by its last owner") {
    SmallMemory device;
    {
        OwnedBuffer kept(device, 100, 8);
        {
            OwnedBuffer moved(device, 30, 8);
            kept = std::move(moved);
        }
        CHECK((device.used() == 30 && kept.get().size == 30));
    }
    CHECK(device.used() == 0);
}

TEST_CASE("a failure skips later work, and is carried by later events until it has been reported") {
    WorkerStream stream(GENERATE(WorkStart::at_once, WorkStart::when_awaited));
    std::string done;
    const auto queue = [&](char letter) { WorkerStream::submit(&stream, [&, letter] { done += letter; }); };
    queue('a');
    queue('b');
    const auto before = stream.record();
    WorkerStream::submit(&stream, lose_device);
    queue('c');
    const auto after = stream.record();
    CHECK_NOTHROW(before->wait());
    CHECK_THROWS_WITH(after->wait(), "lost");
    CHECK_THROWS_WITH(stream.synchronize(), "lost");
    queue('d');
    CHECK_NOTHROW(stream.synchronize());
    CHECK_THROWS_WITH(after->wait(), "lost");
    CHECK((done == "abd" && after->is_done()));
}

TEST_CASE("a stream that waits for another's event does not block its caller, and inherits its failure") {
    WorkerStream first;
    WorkerStream second;
    std::promise<void> gate;
    std::string done;
    WorkerStream::submit(&first, [&] {
        gate.get_future().wait();
        done += 'a';
    });
    second.wait_for(*first.record());
    WorkerStream::submit(&second, [&] { done += 'b'; });
    CHECK_FALSE(second.record()->is_done());
    gate.set_value();
    second.synchronize();
    CHECK(done == "ab");
    WorkerStream::submit(&first, lose_device);
    second.wait_for(*first.record());
    CHECK_THROWS_WITH(second.synchronize(), "lost");
}

TEST_CASE("work that is held back starts on a poll, a wait for the device, or the stream's end") {
    WorkerStreams streams;
    auto stream = streams.create(WorkStart::when_awaited);
    int done = 0;
    const auto count = [&] { ++done; };
    WorkerStream::submit(stream.get(), count);
    auto event = stream->record();
    CHECK((done == 0 && !event->is_done()));
    while (!event->is_done()) std::this_thread::yield();
    WorkerStream::submit(stream.get(), count);
    streams.wait_until_idle();
    CHECK(done == 2);
    WorkerStream::submit(stream.get(), count);
    event = stream->record();
    stream.reset();
    CHECK((done == 3 && event->is_done()));
}

TEST_CASE("overlapping sessions each add up what was recorded while they ran") {
    HostTimerProfiler profiler;
    profiler.record({.name = "early", .total_ms = 9});
    profiler.start("outer");
    profiler.record({.name = "a",
                     .total_ms = 1,
                     .memory_bytes = 70,
                     .power_watts = 2,
                     .energy_joules = 0.25,
                     .vendor_metrics = {{"cycles", 10}}});
    profiler.start("inner");
    profiler.record({.name = "a",
                     .total_ms = 3,
                     .memory_bytes = 50,
                     .power_watts = 6,
                     .vendor_metrics = {{"cycles", 5}}});
    profiler.stop("inner");
    profiler.record({.name = "b", .calls = 2, .total_ms = 8});

    const ProfileSummary outer = profiler.summary("outer");
    REQUIRE(outer.operations.size() == 2);
    CHECK((outer.total_ms == 12 && outer.energy_joules == 0.25));
    const OperationProfile& a = outer.operations[1];
    const OperationProfile& b = outer.operations[0];
    CHECK(
        (a.calls == 2 && a.memory_bytes == 70U && a.power_watts == 5 && a.vendor_metrics.at("cycles") == 15));
    CHECK((b.calls == 2 && !b.memory_bytes && !b.power_watts && !b.energy_joules && !b.utilization));
    CHECK((profiler.summary("inner").total_ms == 3 && !profiler.summary("inner").energy_joules));

    profiler.start("inner");
    profiler.record({.name = "a", .total_ms = 1});
    CHECK(profiler.summary("inner").total_ms == 4);
    profiler.reset();
    CHECK_FALSE(profiler.is_recording());
    CHECK_THROWS_AS(profiler.summary("outer"), Error);
    CHECK_THROWS_AS(profiler.stop("outer"), Error);
}

TEST_CASE("a timer records its step unless that fails") {
    HostTimerProfiler profiler;
    const KernelStep step{.name = "step", .nodes = {"node"}};
    const auto timed = [&](const std::function<void()>& work) {
        const auto timer = profiler.time(step);
        work();
    };
    timed([&] { profiler.start("all"); });
    timed([] { std::this_thread::sleep_for(2ms); });
    CHECK_THROWS(timed(lose_device));
    const OperationProfile profile = profiler.summary("all").operations.at(0);
    CHECK((profile.calls == 1 && profile.total_ms >= 2 && profile.nodes == step.nodes));
}

TEST_CASE("statistics count the runs of every thread, and time only those with a duration") {
    RunStatistics statistics;
    statistics.record(std::nullopt);
    CHECK((statistics.kernel_stats().runs == 1 && !statistics.kernel_stats().mean_ms));
    on_four_threads([&](int thread) {
        for (int run = 0; run < 1000; ++run) statistics.record(1ms * (thread + 1));
    });
    const KernelStats kernel = statistics.kernel_stats();
    CHECK((kernel.runs == 4001 && kernel.least_ms == 1 && kernel.mean_ms == 2.5 && kernel.most_ms == 4));
    const ProviderStats provider = statistics.provider_stats({.allocated_bytes = 7});
    CHECK((provider.operations == 4001U && provider.memory_bytes == 7U && !provider.peak_memory_bytes));
}
