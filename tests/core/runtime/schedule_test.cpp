#include <catch2/catch_test_macros.hpp>

#include "core/runtime/probe.hpp"

namespace backplane::core {
namespace {

/// Schedules for 1,000 floats, which take 4,096 bytes once they are aligned.
struct Planner : testing::ProbeMachine {
    Resolution resolution;
    Streams streams;
    Schedule schedule;

    Planner() {
        card.space = BP_MEMORY_DEVICE;
        card.has_stream = true;
    }

    Place card_memory() { return runtime->open(runtime->registry().find("card")).get(); }

    /// The steps, as words.
    std::string plan(const std::vector<std::string>& ops, const BindingLayout& layout,
                     const std::string& devices = "card,socket") {
        resolution = compile(ops, {.devices = devices, .no_fallback = true})->resolve({{1000}}, {});
        const Program& program = *resolution.program;
        for (const Stage& stage : program.stages)
            streams[stage.device().get()] = stage.device()->provider().create_stream();
        const std::vector<std::uint64_t> scratch(program.stages.size(), card.scratch_bytes);
        schedule = make_schedule(program, resolution.symbols, layout, scratch, streams);
        std::string words;
        for (const Step& step : schedule.steps) words += (words.empty() ? "" : " ") + word_for(step);
        return words;
    }

    [[nodiscard]] std::string word_for(const Step& step) const {
        if (step.kind == Step::Kind::wait) return "wait";
        if (step.kind == Step::Kind::launch) return resolution.program->stages[step.stage].device()->id();
        const Place from = schedule.slots[step.reads[0]].place;
        if (from == schedule.slots[step.writes[0]].place) return "copy";
        return from == nullptr ? "upload" : "download";
    }
};

const BindingLayout on_host{{nullptr}, {nullptr}, {false}};

TEST_CASE_METHOD(Planner, "a host device works directly on the caller's memory") {
    CHECK(plan({"Sqrt"}, on_host, "socket") == "socket:0");
    CHECK(schedule.arena_sizes.empty());
}

TEST_CASE_METHOD(Planner, "tensors on the device need no copies") {
    CHECK(plan({"Sqrt"}, {{card_memory()}, {card_memory()}, {false}}) == "card:0 wait");
}

TEST_CASE_METHOD(Planner, "the host waits for a stream only before it reads, and at the end") {
    socket.taken = {Op::exp};
    CHECK(plan({"Exp", "Sqrt", "Exp", "Sqrt"}, on_host) ==
          "socket:0 upload card:0 download wait socket:0 upload card:0 download wait");
}

TEST_CASE_METHOD(Planner, "between two devices the way leads through the host") {
    socket.taken = {Op::exp};
    socket.space = BP_MEMORY_DEVICE;
    CHECK(plan({"Sqrt", "Exp"}, on_host) == "upload card:0 download wait upload socket:0 download");
}

TEST_CASE_METHOD(Planner, "an output that overlaps an input is computed aside") {
    CHECK(plan({"Sqrt"}, {{nullptr}, {nullptr}, {true}}, "socket") == "socket:0 copy");
    CHECK(plan({"Sqrt"}, {{card_memory()}, {card_memory()}, {true}}) == "card:0 copy wait");
}

TEST_CASE_METHOD(Planner, "buffers whose lifetimes do not meet share an arena's memory") {
    socket.taken = {Op::exp};
    card.scratch_bytes = 100;
    plan({"Sqrt", "Exp", "Sqrt", "Exp", "Sqrt"}, on_host);
    CHECK(schedule.arena_sizes.at(card_memory()) == 4096 + 4096 + 256);
    for (const Slot& slot : schedule.slots) CHECK(slot.offset % 256 == 0);
}

TEST_CASE_METHOD(Planner, "host memory that a queued copy reads is not reused before the wait") {
    socket.taken = {Op::exp};
    plan({"Exp", "Sqrt", "Exp"}, on_host);
    CHECK(schedule.arena_sizes.at(nullptr) == 2 * 4096);
}

}  // namespace
}  // namespace backplane::core
