#include <cstdlib>
#include <future>

#include "core/api/support.hpp"
#include "providers/device_loss.hpp"

namespace backplane::testing {
namespace {

/// Lavapipe behind the stand-in loader.
struct OnVulkan {
    OnVulkan() {
        const char* loader = std::getenv("BACKPLANE_VULKAN_LOADER");
        if (loader == nullptr) FAIL("Source build/test-devices.env first.");
        setenv("STAND_IN_VULKAN_LOADER", loader, 0);
        setenv("BACKPLANE_VULKAN_LOADER", BACKPLANE_STAND_INS "/libstand_in_vulkan_loader.so", 1);
        make_driver("");
    }

    static void make_driver(const char* words) { setenv("STAND_IN_VULKAN", words, 1); }
    CompiledModel compile(const Model& model = sum_and_product()) {
        return {runtime, model, {.devices = "vulkan", .no_fallback = true}};
    }

    Runtime runtime;
};

TEST_CASE_METHOD(OnVulkan, "commands are recorded once for a size, and no size needs the compiler") {
    Context context(compile());
    make_driver("no_compiler");
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
    CHECK(run_with(context, Floats(1000, 2), Floats(1000, 1)) == Floats(1000, 6));
    make_driver("no_recording");
    CHECK(run_with(context, Floats(1000, 3), Floats(1000, 1)) == Floats(1000, 12));
    CHECK_THROWS(run_with(context, {1, 2, 3}, {1, 2, 3}));
}

TEST_CASE_METHOD(OnVulkan, "a lost device fails its runs and can be opened again") {
    check_loss_and_reopening(runtime, "vulkan", "STAND_IN_VULKAN",
                             GENERATE("lost_in_submit", "lost_in_wait", "lost_in_query"));
}

TEST_CASE_METHOD(OnVulkan, "when a wait for a semaphore fails, the whole device is waited for instead") {
    Context context(compile());
    make_driver("failed_wait");
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
}

TEST_CASE_METHOD(OnVulkan, "the host's memory is used in place, also across the end of a page") {
    const Device device = runtime.open("vulkan");
    alignas(4096) std::array<float, 2048> pages{};
    const std::span memory = std::span(pages).subspan(GENERATE(0, 4, 1012), 24);
    std::ranges::fill(memory, 2);
    const auto imported = [&](std::size_t first) {
        return Tensor::import_to(device, {6}, memory.subspan(first, 6));
    };
    CHECK_THROWS_WITH(imported(1), ContainsSubstring("starts at a multiple of 16 bytes"));
    Context context(compile());
    make_driver("no_compiler");
    context.bind_input("a", imported(0));
    context.bind_input("b", imported(0));
    context.bind_output("sum", imported(8));
    context.bind_output("result", imported(16));
    context.run();
    memory[0] = 3;
    context.run();
    CHECK(Floats(memory.begin() + 8, memory.end()) ==
          Floats{6, 4, 4, 4, 4, 4, 2, 2, 18, 8, 8, 8, 8, 8, 2, 2});
    CHECK(device.statistics().bytes_to_device == 0);
    CHECK(device.statistics().bytes_from_device == 0);
}

TEST_CASE_METHOD(OnVulkan, "a driver that cannot import memory says which extension it lacks") {
    make_driver("bare");
    Floats memory(4);
    CHECK_THROWS_WITH(Tensor::import_to(runtime.open("vulkan"), {4}, std::span(memory)),
                      ContainsSubstring("VK_EXT_external_memory_host"));
}

TEST_CASE_METHOD(OnVulkan, "an index out of range fails that run alone") {
    Context context(compile(ModelBuilder(17)
                                .input("table", DataType::f32, {3})
                                .input("index", DataType::i64, {1})
                                .node({"Gather", {"table", "index"}, {"result"}, {}, "pick"})
                                .output("result")
                                .build()));
    context.bind_input("table", row({5, 6, 7}));
    context.bind_input("index", Tensor::of({1}, std::vector{(std::int64_t{1} << 32) + 1}));
    CHECK_THROWS_WITH(context.run(),
                      ContainsSubstring("'pick'") &&
                          ContainsSubstring("index 4294967297 is out of range for an axis of size 3"));
    context.bind_input("index", Tensor::of({1}, std::vector<std::int64_t>{-1}));
    context.run();
    CHECK(floats_of(context.output("result")) == Floats{7});
}

TEST_CASE_METHOD(OnVulkan, "callers on several threads get their own answers, and nothing leaks") {
    {
        const CompiledModel compiled = compile();
        const auto call = [&](float value) {
            Context context(compiled);
            bool is_right = true;
            for (std::size_t size = 1; size < 3'000'000; size *= 11)
                is_right = is_right && run_with(context, Floats(size, value), Floats(size, 1)) ==
                                           Floats(size, (value + 1) * value);
            return is_right;
        };
        std::array callers{std::async(std::launch::async, call, 2), std::async(std::launch::async, call, 3),
                           std::async(std::launch::async, call, 4)};
        for (std::future<bool>& caller : callers) CHECK(caller.get());
    }
    CHECK(runtime.open("vulkan").memory_info().allocated_bytes == 0);
}

}  // namespace
}  // namespace backplane::testing
