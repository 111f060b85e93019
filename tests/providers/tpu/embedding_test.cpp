#include <cmath>
#include <cstdlib>
#include <set>

#include "core/api/support.hpp"
#include "providers/device_loss.hpp"

namespace backplane::testing {
namespace {

struct OnXla {
    OnXla() {
#ifndef __x86_64__
        SKIP("XLA's CPU plugin is packaged for x86-64 only");
#endif
        setenv("BACKPLANE_PJRT_LIBRARY", XLA_CPU_PLUGIN, 1);
    }

    Runtime runtime;
};

/// One token attends to those before it, and to itself.
Model decoder() {
    return ModelBuilder(17)
        .input("x", DataType::f32, {2, 1, 2})
        .input("past", DataType::f32, {2, "past", 2})
        .input("mask", DataType::f32, {1, 1, "total"})
        .node({.op = "Concat", .inputs = {"past", "x"}, .outputs = {"present"}, .attributes = {{"axis", 1}}})
        .node({.op = "Transpose",
               .inputs = {"present"},
               .outputs = {"keys"},
               .attributes = {{"perm", Sizes{0, 2, 1}}}})
        .node({.op = "MatMul", .inputs = {"x", "keys"}, .outputs = {"scores"}})
        .node({.op = "Add", .inputs = {"scores", "mask"}, .outputs = {"logits"}})
        .node({.op = "Softmax", .inputs = {"logits"}, .outputs = {"weights"}})
        .node({.op = "MatMul", .inputs = {"weights", "present"}, .outputs = {"y"}})
        .output("y")
        .output("present")
        .build();
}

TEST_CASE_METHOD(OnXla, "with buckets, decoding compiles once for each power of two") {
    const bool is_carried = GENERATE(true, false);
    const Model model = is_carried ? decoder().carrying() : decoder();
    const CompiledModel compiled(
        runtime, model, {.devices = "tpu", .no_fallback = true, .buckets = {{"past", "mask", -HUGE_VAL}}});
    Context bucketed(compiled);
    Context plain(CompiledModel(runtime, model, {.devices = "reference"}));
    Tensor past = Tensor::allocate(DataType::f32, {2, 0, 2});
    for (std::int64_t step = 0; step < 70; ++step) {
        const auto angle = static_cast<float>(step);
        for (Context* context : {&bucketed, &plain}) {
            context->bind_input(
                "x", Tensor::of({2, 1, 2}, Floats{std::sin(angle), std::cos(angle), 1, angle / 64}));
            Floats mask(static_cast<std::size_t>(step) + 1);
            if (step > 0) mask.front() = -1;
            context->bind_input("mask", Tensor::of({1, 1, step + 1}, mask));
            if (!is_carried) context->bind_input("past", past);
            if (!is_carried) REQUIRE(context->output_shape("present") == Sizes{2, step + 1, 2});
            context->run();
        }
        past = bucketed.output("present");
        REQUIRE(floats_of(past) == floats_of(plain.output("present")));
        const Floats expected = floats_of(plain.output("y"));
        for (std::size_t i = 0; const float element : floats_of(bucketed.output("y")))
            REQUIRE(std::abs(element - expected[i++]) < 1e-5);
    }
    CHECK(compiled.statistics().compilations == 4);
}

TEST_CASE_METHOD(OnXla, "one profile has every phase, and statistics start afresh") {
    const Device device = runtime.open("tpu");
    device.start_profile("all");
    Context context(CompiledModel(runtime, sum_and_product(), {.devices = "tpu"}));
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
    std::set<std::string> names;
    for (const OperationProfile& operation : device.profile("all").operations) names.insert(operation.name);
    CHECK(names == std::set<std::string>{"tpu0.lower", "tpu0.compile", "tpu0.load", "tpu0.upload", "tpu0.run",
                                         "download"});

    CHECK(device.statistics().operations == 1);
    device.reset_statistics();
    const ProviderStats stats = device.statistics();
    CHECK((stats.operations == 0 && stats.launches == 0 && stats.bytes_to_device == 0 && !stats.mean_ms));
}

TEST_CASE_METHOD(OnXla, "copies of inputs are donated, and the caller's tensors are not") {
    const Device device = runtime.open("tpu");
    Context context(CompiledModel(runtime, sum_and_product(), {.devices = "tpu"}));
    const auto donated_in = [&](const std::string& session) {
        device.start_profile(session);
        context.run();
        CHECK(floats_of(context.output("result")) == Floats{4, 12});
        const std::vector<OperationProfile> operations = device.profile(session).operations;
        return std::ranges::find(operations, "tpu0.run", &OperationProfile::name)
            ->vendor_metrics.at("donated_buffers");
    };
    context.bind_input("a", row({1, 2}));
    context.bind_input("b", row({3, 4}));
    CHECK(donated_in("copies") == 2);
    context.bind_input("a", row({1, 2}).to(device));
    CHECK(donated_in("first") == 1);
    CHECK(donated_in("second") == 1);
}

TEST_CASE_METHOD(OnXla, "a core that halts loses the device, which opens again with a new client") {
    setenv("STAND_IN_PJRT_LIBRARY", XLA_CPU_PLUGIN, 1);
    setenv("BACKPLANE_PJRT_LIBRARY", BACKPLANE_STAND_INS "/libstand_in_pjrt.so", 1);
    setenv("BACKPLANE_PJRT_OPTIONS", "cpu_device_count=1", 1);
    check_loss_and_reopening(runtime, "tpu", "STAND_IN_PJRT", "halted");
}

}  // namespace
}  // namespace backplane::testing
