#include <algorithm>
#include <atomic>
#include <fstream>
#include <latch>
#include <thread>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <sched.h>
#include <unistd.h>

#include <backplane/sdk/services.hpp>

#include "core/runtime/allocations.hpp"
#include "runtime/processors.hpp"
#include "runtime/thread_pool.hpp"
#include "temporary_folder.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

std::ptrdiff_t threads_in_process() {
    return std::distance(fs::directory_iterator("/proc/self/task"), {});
}

/// The scheduler's letter for a thread: R for running, S for sleeping.
char state_of(pid_t thread) {
    std::string line;
    std::getline(std::ifstream(concatenate("/proc/self/task/", thread, "/stat")), line);
    return line.at(line.rfind(')') + 2);
}

/// Makes the one worker of a pool take part, and returns its thread's number.
pid_t meet_worker(const ThreadPool& pool) {
    std::atomic<pid_t> worker = 0;
    Executor(pool.executor()).parallel_for(2, [&](std::size_t index) {
        if (index == 1) worker = gettid();
        while (worker == 0) std::this_thread::yield();
    });
    return worker;
}

TEST_CASE("each index runs exactly once") {
    const ThreadPool pool(GENERATE(1, 2, 5));
    const std::size_t count = GENERATE(0, 1, 2, 5, 6, 100);
    std::vector<int> calls(count);
    for (int round = 0; round < 200; ++round) {
        const bp_task task = [](void* counters, std::size_t index) { ++static_cast<int*>(counters)[index]; };
        pool.executor()->parallel_for(pool.executor()->context, count, task, calls.data());
    }
    CHECK(calls == std::vector<int>(count, 200));
}

TEST_CASE("callers may be concurrent and nested") {
    const ThreadPool pool(3);
    const Executor executor(pool.executor());
    std::atomic<int> sum = 0;
    {
        std::vector<std::jthread> callers(4);
        for (std::jthread& caller : callers) {
            caller = std::jthread([&] {
                for (int round = 0; round < 200; ++round) {
                    executor.parallel_for(
                        3, [&](std::size_t) { executor.parallel_for(5, [&](std::size_t) { ++sum; }); });
                }
            });
        }
    }
    CHECK(sum == 4 * 200 * 3 * 5);
}

TEST_CASE("workers start with the first work, sleep when idle and wake for more") {
    const std::ptrdiff_t before = threads_in_process();
    const ThreadPool pool(2);
    CHECK(threads_in_process() <= before);
    const pid_t worker = meet_worker(pool);
    CHECK(worker != gettid());
    for (int tries = 0; tries < 10'000 && state_of(worker) != 'S'; ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    CHECK(state_of(worker) == 'S');
    CHECK(meet_worker(pool) == worker);
}

TEST_CASE("a caller does all of its work while another keeps the workers busy") {
    const ThreadPool pool(2);
    const Executor executor(pool.executor());
    std::latch both_busy(2);
    std::latch released(1);
    const std::jthread other([&] {
        executor.parallel_for(2, [&](std::size_t) {
            both_busy.count_down();
            released.wait();
        });
    });
    both_busy.wait();
    std::vector<pid_t> runners(3);
    executor.parallel_for(3, [&](std::size_t index) { runners[index] = gettid(); });
    released.count_down();
    CHECK(runners == std::vector<pid_t>(3, gettid()));
}

TEST_CASE("parallel work allocates nothing") {
    const ThreadPool pool(2);
    meet_worker(pool);
    const std::size_t before = testing::allocations();
    for (int round = 0; round < 100; ++round) Executor(pool.executor()).parallel_for(4, [](std::size_t) {});
    CHECK(testing::allocations() == before);
}

struct FakeRoot {
    testing::TemporaryFolder folder;
    fs::path root = folder.path;

    void write(const fs::path& file, const std::string& text) const {
        fs::create_directories((root / file).parent_path());
        std::ofstream(root / file) << text << '\n';
    }
};

TEST_CASE_METHOD(FakeRoot, "the tightest cgroup v2 quota on the way to the root counts, rounded up") {
    CHECK(cgroup_processor_limit(root) == std::nullopt);
    write("proc/self/cgroup", "0::/pod/container");
    write("sys/fs/cgroup/pod/container/cpu.max", "max 100000");
    CHECK(cgroup_processor_limit(root) == std::nullopt);
    write("sys/fs/cgroup/pod/cpu.max", "250000 100000");
    CHECK(cgroup_processor_limit(root) == 3);
    write("sys/fs/cgroup/pod/container/cpu.max", "10000 100000");
    CHECK(usable_processors(root) == 1);
}

TEST_CASE_METHOD(FakeRoot, "a cgroup v1 quota counts, also where a container sees only its own group") {
    write("proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/abc\n0::/");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    CHECK(cgroup_processor_limit(root) == std::nullopt);
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
    CHECK(cgroup_processor_limit(root) == 4);
}

TEST_CASE_METHOD(FakeRoot, "the affinity mask limits the threads") {
    std::size_t usable = 0;
    std::jthread([&] {
        cpu_set_t one{};
        CPU_SET(sched_getcpu(), &one);
        if (sched_setaffinity(0, sizeof(one), &one) == 0) usable = usable_processors(root);
    }).join();
    CHECK(usable == 1);
}

}  // namespace
}  // namespace backplane::core
