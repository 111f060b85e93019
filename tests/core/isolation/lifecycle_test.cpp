#include <csignal>
#include <fstream>
#include <future>

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include "core/api/support.hpp"
#include "sanitizers.hpp"

namespace backplane::testing {
namespace {

using namespace std::chrono_literals;

std::string read_file(const std::filesystem::path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

std::ptrdiff_t count_entries(const std::filesystem::path& folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// Zombies count too.
bool has_children() {
    siginfo_t status{};
    return waitid(P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::filesystem::path process_folder(const Device& device) {
    return "/proc/" + device.settings().at("process");
}

Error failure_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error;
    }
    return {ErrorCode::internal, "it did not fail"};
}

Model sum() {
    return ModelBuilder(17)
        .input("a", DataType::f32, {"n"})
        .input("b", DataType::f32, {"n"})
        .node({"Add", {"a", "b"}, {"result"}})
        .output("result")
        .build();
}

struct Isolated {
    explicit Isolated(Isolation isolation = Isolation::full, double hang_limit_seconds = 0)
        : runtime({.plugin_paths = {BACKPLANE_STAND_INS "/isolation/unruly"},
                   .denied = {"cpu"},
                   .log_level = LogLevel::warning,
                   .log = [this](LogLevel, std::string_view) { ++warnings; },
                   .isolation = isolation,
                   .hang_limit_seconds = hang_limit_seconds}) {}

    [[nodiscard]] CompiledModel compile(Settings actions = {}, const Monitor& monitor = {}) const {
        return {runtime, sum(), {"unruly:0", true}, {.provider_options = std::move(actions)}, monitor};
    }

    [[nodiscard]] bool works() const {
        Context context(compile());
        return run_with(context, {1, 2}, {10, 20}) == Floats{11, 22};
    }

    /// The plugin gives one before it misbehaves.
    std::atomic<int> warnings = 0;
    Runtime runtime;
};

TEST_CASE_METHOD(Isolated, "a lost device opens again in a new process, while the old handles stay lost") {
    const auto [action, cause] = GENERATE(
        table<std::string, std::string>({{"crash", "crashed in execute with SIGSEGV"},
                                         {"lose", "lost its device in execute: the card fell out"}}));
    const Device old = runtime.open("unruly");
    const std::filesystem::path old_process = process_folder(old);
    const Tensor tensor = row({1}).to(old);
    Context bystander(compile());
    Context culprit(compile({{"in_execute", action}}));

    const Error failure = failure_of([&] { run_with(culprit, {1}, {2}); });
    CHECK(failure.code() == ErrorCode::device_lost);
    CHECK_THAT(failure.what(), ContainsSubstring("the plugin 'unruly' " + cause));
    CHECK(warnings == 1);
    CHECK_FALSE(has_children());

    CHECK(works());
    CHECK(process_folder(runtime.open("unruly")) != old_process);
    CHECK_THROWS_WITH(old.settings(), ContainsSubstring(cause) && ContainsSubstring("Open the device again"));
    CHECK(failure_of([&] { run_with(bystander, {1}, {2}); }).code() == ErrorCode::device_lost);
    CHECK(failure_of([&] { floats_of(tensor); }).code() == ErrorCode::device_lost);
}

TEST_CASE_METHOD(Isolated, "a server that is killed while idle leaves no zombie, and is replaced") {
    const Device old = runtime.open("unruly");
    kill(std::stoi(old.settings().at("process")), SIGKILL);
    while (has_children()) std::this_thread::sleep_for(1ms);
    CHECK_THROWS_WITH(old.settings(), ContainsSubstring("crashed between calls with SIGKILL"));
    CHECK(works());
}

TEST_CASE("a host that ignores SIGCHLD still learns the signal") {
    const auto before = std::signal(SIGCHLD, SIG_IGN);
    {
        const Isolated host;
        CHECK_THROWS_WITH(host.compile({{"in_compile", "crash"}}),
                          ContainsSubstring("in compile with SIGSEGV"));
        CHECK(host.works());
    }
    CHECK_FALSE(has_children());
    std::signal(SIGCHLD, before);
}

TEST_CASE("nothing of a server stays behind, and its plugin never enters the host") {
    const auto descriptors = count_entries("/proc/self/fd");
    const bool was_loaded = read_file("/proc/self/maps").find("backplane_unruly") != std::string::npos;
    {
        const Isolated host;
        CHECK(host.works());
        CHECK(has_children());
    }
    CHECK_FALSE(has_children());
    CHECK(count_entries("/proc/self/fd") == descriptors);
    const std::string maps = read_file("/proc/self/maps");
    CHECK(maps.find("memfd:") == std::string::npos);
    CHECK((maps.find("backplane_unruly") != std::string::npos) == was_loaded);
}

TEST_CASE_METHOD(Isolated,
                 "a server inherits none of the host's files, and outlives the thread that began it") {
    const int inheritable = open(BACKPLANE_STAND_INS, O_RDONLY);
    const Device device = std::async(std::launch::async, [&] { return runtime.open("unruly"); }).get();
    close(inheritable);
    for (const auto& entry : std::filesystem::directory_iterator(process_folder(device) / "fd")) {
        CHECK(std::filesystem::read_symlink(entry) != std::filesystem::canonical(BACKPLANE_STAND_INS));
    }
    CHECK(getpgid(std::stoi(device.settings().at("process"))) != getpgrp());
    CHECK(works());
}

TEST_CASE_METHOD(Isolated, "an idle server is never woken") {
    if (has_thread_sanitizer) SKIP("the thread sanitizer has a thread of its own");
    CHECK(works());
    const std::filesystem::path threads = process_folder(runtime.open("unruly")) / "task";
    const auto activity = [&] {
        std::string all;
        for (const auto& thread : std::filesystem::directory_iterator(threads)) {
            const std::string status = read_file(thread.path() / "status");
            if (status.find("(sleeping)") == std::string::npos) return std::string();
            all += status.substr(status.find("voluntary_ctxt_switches"));
        }
        return all;
    };
    std::string settled;
    while ((settled = activity()).empty()) std::this_thread::sleep_for(1ms);
    std::this_thread::sleep_for(200ms);
    CHECK(activity() == settled);
}

TEST_CASE("progress reaches the caller, and keeps a compilation alive beyond the hang limit") {
    const Isolated host(Isolation::full, 2);
    std::size_t reports = 0;
    const Monitor monitor{.progress = [&](std::string_view stage, std::size_t done, std::size_t total) {
        if (stage.find("routing") != std::string_view::npos && done < total) ++reports;
    }};
    std::ignore = host.compile({{"in_compile", "report"}}, monitor);
    CHECK(reports == 30);
}

TEST_CASE("a cancelled compilation returns, even if the plugin ignores it, and the device goes on") {
    const std::string action = GENERATE("await_cancellation", "report", "hang");
    {
        const Isolated host;
        const std::filesystem::path process = process_folder(host.runtime.open("unruly"));
        const Monitor monitor{.is_cancelled = [&] { return host.warnings > 0; }};
        CHECK(failure_of([&] { std::ignore = host.compile({{"in_compile", action}}, monitor); }).code() ==
              ErrorCode::cancelled);
        CHECK(host.works());
        CHECK(process_folder(host.runtime.open("unruly")) == process);
    }
    CHECK_FALSE(has_children());
}

TEST_CASE_METHOD(Isolated,
                 "a kernel sees that its run is cancelled, and holds up no other caller meanwhile") {
    Context context(compile({{"in_execute", "await_cancellation"}}));
    context.bind_input("a", row({1}));
    context.bind_input("b", row({2}));
    context.start();
    while (warnings == 0) std::this_thread::sleep_for(1ms);
    CHECK(works());
    context.cancel();
    CHECK_THROWS_WITH(context.wait(), ContainsSubstring("unruly saw the cancellation"));
}

TEST_CASE("many threads get their own answers, also when all share one processor") {
    cpu_set_t before;
    sched_getaffinity(0, sizeof(before), &before);
    if (GENERATE(false, true)) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof(one), &one);
    }
    const Isolated host;
    const CompiledModel compiled(host.runtime, sum(), {GENERATE("unruly:0", "unruly:1"), true});
    const auto count_right_answers = [&](float own) {
        Context context(compiled);
        int right = 0;
        for (std::size_t size = 1; size <= 100; ++size) {
            right +=
                run_with(context, Floats(size, own), Floats(size, 0.5)) == Floats(size, own + 0.5F) ? 1 : 0;
        }
        return right;
    };
    std::vector<std::future<int>> callers;
    for (const float own : {1.F, 2.F, 3.F, 4.F, 5.F, 6.F})
        callers.push_back(std::async(std::launch::async, count_right_answers, own));
    for (std::future<int>& caller : callers) CHECK(caller.get() == 100);
    sched_setaffinity(0, sizeof(before), &before);
}

TEST_CASE_METHOD(Isolated, "tensors on a device that computes in ordinary memory are shared, not copied") {
    const Device device = runtime.open("unruly:0");
    const Tensor input = row({1, 2}).to(device);
    const Tensor output = Tensor::allocate(device, DataType::f32, {2});
    Context context(compile());
    context.bind_input("a", input);
    context.bind_input("b", input);
    context.bind_output("result", output);
    input.elements<float>()[1] = 5;
    context.run();
    CHECK(output.elements<float>()[1] == 10);
    CHECK(device.memory_info().allocated_bytes == 16);

    std::array<float, 2> own{};
    const Tensor foreign =
        Tensor::wrap(device, DataType::f32, {2}, {own.data(), 0, 8, 4, 0, BP_MEMORY_SHARED});
    CHECK_THROWS_WITH(foreign.to_host(), ContainsSubstring("only use memory that was allocated on it"));
    context.bind_input("b", foreign);
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("only use memory that was allocated on it"));
}

TEST_CASE_METHOD(Isolated, "a message larger than a mailbox arrives whole") {
    const Error failure = failure_of([&] { std::ignore = compile({{"in_compile", "ramble"}}); });
    CHECK(failure.code() == ErrorCode::compile_failed);
    CHECK(std::string_view(failure.what()).ends_with(' ' + std::string(200'000, 'x') + 'y'));
    CHECK(works());
}

TEST_CASE("a device that was found in a child runs in the host, and starts afresh once it is unavailable") {
    const Isolated host(Isolation::discovery);
    CHECK(host.runtime.open("unruly").settings().at("process") == std::to_string(getpid()));
    CHECK_FALSE(has_children());
    host.runtime.open("unruly").set_setting("unplugged", "1");
    CHECK(host.runtime.open("unruly").settings().at("unplugged") == "0");
    CHECK(host.works());
}

}  // namespace
}  // namespace backplane::testing
