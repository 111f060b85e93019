#include <barrier>
#include <deque>
#include <future>

#include "conformance/groups.hpp"
#include "conformance/workload.hpp"

namespace backplane::core::conformance {
namespace {

constexpr std::size_t thread_count = 4;

using Meeting = std::barrier<>;

/// Runs `work` on several threads, which may meet to start something together. Rethrows a failure.
void at_once(const std::function<void(std::size_t thread, Meeting&)>& work) {
    Meeting meeting(thread_count);
    std::vector<std::future<void>> threads;
    threads.reserve(thread_count);
    const auto attend = [&](std::size_t thread) {
        // However this one ends, the others must not wait for it.
        const std::shared_ptr<Meeting> attendance(&meeting, [](Meeting* left) { left->arrive_and_drop(); });
        meeting.arrive_and_wait();
        work(thread, meeting);
    };
    try {
        while (threads.size() < thread_count)
            threads.push_back(std::async(std::launch::async, attend, threads.size()));
    } catch (...) {
        // Nor for those that could not be started.
        for (std::size_t absent = threads.size(); absent < thread_count; ++absent) meeting.arrive_and_drop();
        throw;
    }
    during(concatenate("on ", thread_count, " threads at once"), [&] {
        for (std::future<void>& thread : threads) thread.get();
    });
}

void check_one_kernel(Rig& rig) {
    constexpr int rounds = 6;
    constexpr std::size_t burst = 8;
    for_each_workload(rig, [&](Proven& work) {
        std::vector<Sample> samples{work.sample};
        while (samples.size() < thread_count)
            samples.push_back(work.trial.sample(samples.size() == 1 ? small_sizes() : large_sizes(), rig));
        at_once([&](std::size_t thread, Meeting& meeting) {
            const Sample& sample = samples[thread];
            const Prepared prepared(*work.kernel, work.trial.graph, sample.symbols, rig.services());
            for (int round = 0; round < rounds; ++round) {
                // The buffers are made first and read last, so that the executions are what overlaps.
                std::deque<Launch> launches;
                while (launches.size() < burst) launches.emplace_back(rig, prepared, sample.inputs);
                meeting.arrive_and_wait();
                for (Launch& launch : launches) launch.start();
                for (const Launch& launch : launches) expect_agreement(launch.finish(), sample.expected);
            }
        });
    });
}

void check_compiling(Rig& rig) {
    const std::vector<Workload> work = proven_workloads(rig);
    if (work.empty()) skip(no_workload);
    at_once([&](std::size_t thread, Meeting& meeting) {
        // Two threads compile the same subgraph while two compile another.
        for (std::size_t round = 0; round < 3; ++round) {
            const auto& [trial, sample] = work[((2 * round) + (thread / 2)) % work.size()];
            meeting.arrive_and_wait();
            during(trial.description(sample.symbols),
                   [&] { run_rightly(rig, *rig.compile(trial.graph), trial.graph, sample, rig.services()); });
        }
    });
}

void check_asking(Rig& rig) {
    std::vector<Trial> trials = typical_subgraphs(rig);
    for (const Op op : {Op::add, Op::dot, Op::sort, Op::softmax})
        trials.push_back(trial_of(variants_of(op, DataType::f64).front(), op, DataType::f64, rig));
    const auto answers_about = [&](const Trial& trial) {
        std::vector<Support::Kind> kinds;
        for (const Support& answer : rig.provider().supports_each(trial.graph, rig.options()))
            kinds.push_back(answer.kind);
        return kinds;
    };
    std::vector<std::vector<Support::Kind>> alone;
    std::ranges::transform(trials, std::back_inserter(alone), answers_about);
    at_once([&](std::size_t thread, Meeting& /*meeting*/) {
        for (std::size_t round = 0; round < 100; ++round) {
            const std::size_t index = (round + thread) % trials.size();
            expect(answers_about(trials[index]) == alone[index], "the answer about '", trials[index].name,
                   "' changed");
        }
    });
}

void check_allocating(Rig& rig) {
    const std::uint64_t seed = rig.random()();
    at_once([&](std::size_t thread, Meeting& /*meeting*/) {
        Random random(seed + thread);
        std::deque<std::pair<Bytes, GuardedBuffer>> held;
        for (int round = 0; round < 200; ++round) {
            const Bytes bytes = random_bytes(1 + (random() % 1000), random);
            held.emplace_back(bytes, GuardedBuffer(rig.memory(), bytes));
            if (held.size() < 8) continue;
            expect_same_bytes(held.front().second.read("a buffer"), held.front().first,
                              "a buffer does not hold what it was given");
            held.pop_front();
        }
    });
}

void check_executors(Rig& rig) {
    const bp_executor backwards = backwards_executor(7);
    for_each_workload(rig, [&](Proven& work) {
        during("without an executor",
               [&] { run_rightly(rig, *work.kernel, work.trial.graph, work.sample, {}); });
        during("with an executor of 7 threads that runs the tasks one by one, backwards", [&] {
            run_rightly(rig, *work.kernel, work.trial.graph, work.sample, {Executor(&backwards)});
        });
    });
}

}  // namespace

Checks thread_checks() {
    return {
        plain_check("threads/execute", check_one_kernel),  plain_check("threads/compile", check_compiling),
        plain_check("threads/supports", check_asking),     plain_check("threads/allocate", check_allocating),
        plain_check("threads/executors", check_executors),
    };
}

}  // namespace backplane::core::conformance
