#include <thread>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

struct Profiled {
    Runtime runtime;
    CompiledModel compiled{runtime, sum_and_product(), {"cpu"}};
    Context context{compiled};

    void run(std::size_t times) {
        for (std::size_t i = 0; i < times; ++i) run_with(context, {1, 2}, {3, 4});
    }
};

TEST_CASE_METHOD(Profiled, "profiles overlap, resume and are reset one by one") {
    runtime.start_profile("outer");
    run(1);
    runtime.start_profile("inner");
    run(2);
    runtime.stop_profile("inner");
    run(4);
    CHECK(runtime.profile("outer").runs == 7);
    runtime.start_profile("inner");
    runtime.reset_profile("outer");
    run(8);
    const Profile inner = runtime.profile("inner");
    CHECK(inner.runs == 10);
    CHECK(inner.operations.at(0).calls == 10);
    CHECK(inner.compile.empty());
    CHECK_THROWS_WITH(runtime.profile("outer"), ContainsSubstring("no profiling session 'outer'"));
    runtime.reset_profiles();
    CHECK_THROWS_WITH(runtime.stop_profile("inner"), ContainsSubstring("no profiling session 'inner'"));
}

TEST_CASE_METHOD(Profiled, "statistics are live, with or without a profile") {
    run(3);
    const Device device = runtime.open("cpu");
    CHECK(compiled.statistics().kernels.at(0).statistics.runs == 3);
    const std::uint64_t before = device.statistics().operations.value_or(0);
    runtime.start_profile("on");
    run(2);
    CHECK(compiled.statistics().kernels.at(0).statistics.runs == 5);
    CHECK(device.statistics().operations == before + 2);
}

TEST_CASE_METHOD(Profiled, "a profile outlasts the models that it has seen, and sees no other runtime's") {
    const Runtime other;
    other.start_profile("kept");
    run(1);
    {
        Context brief(CompiledModel(other, sum_and_product(), {"cpu"}));
        run_with(brief, {1}, {1});
    }
    const Profile profile = other.profile("kept");
    CHECK(profile.runs == 1);
    CHECK(profile.operations.at(0).calls == 1);
    CHECK(profile.devices.at(0).device == "cpu:0");
}

TEST_CASE_METHOD(Profiled, "a long profile counts every run, and its timeline stops growing") {
    constexpr std::size_t many = 40'000;
    runtime.start_profile("long");
    const auto events = [&] {
        const std::string trace = runtime.render_profile("long", ProfileFormat::trace);
        std::size_t count = 0;
        for (std::size_t at = 0; (at = trace.find(R"("ph":"X")", at + 1)) != std::string::npos;) ++count;
        return count;
    };
    run(many);
    const std::size_t when_full = events();
    run(many);
    CHECK(when_full > many);
    CHECK(events() == when_full);
    CHECK(runtime.profile("long").operations.at(0).calls == 2 * many);
}

TEST_CASE_METHOD(Profiled, "profiles are started, read and reset while other threads run") {
    constexpr std::size_t runs = 2000;
    runtime.start_profile("all");
    std::atomic<std::size_t> right = 0;
    {
        const auto call = [&] {
            Context own(compiled);
            for (std::size_t i = 0; i < runs; ++i) right += run_with(own, {1}, {2}) == Floats{3} ? 1 : 0;
        };
        const std::array callers{std::jthread(call), std::jthread(call)};
        for (int round = 0; round < 20; ++round) {
            runtime.start_profile("brief");
            CHECK_THAT(runtime.render_profile("brief", ProfileFormat::html), ContainsSubstring("<canvas"));
            runtime.reset_profile("brief");
        }
    }
    CHECK(right == 2 * runs);
    CHECK(runtime.profile("all").operations.at(0).calls == 2 * runs);
}

TEST_CASE_METHOD(Profiled, "a format that does not exist is an error") {
    runtime.start_profile("any");
    StringSink text;
    CHECK(bp_runtime_render_profile(runtime.get(), "any", 7, text.sink(), nullptr) == BP_INVALID_ARGUMENT);
    CHECK(bp_runtime_start_profile(runtime.get(), nullptr, nullptr) == BP_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace backplane::testing
