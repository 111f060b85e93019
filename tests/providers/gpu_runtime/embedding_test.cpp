#include <cstdlib>
#include <filesystem>

#include <dlfcn.h>

#include "core/api/support.hpp"
#include "providers/device_loss.hpp"

namespace backplane::testing {
namespace {

struct OnStandIn {
    OnStandIn() {
        for (const char* name :
             {"BACKPLANE_CUDA_DRIVER", "BACKPLANE_NVRTC", "BACKPLANE_CUBLASLT", "BACKPLANE_NVML"})
            setenv(name, BACKPLANE_STAND_INS "/gpu/libstand_in_cuda.so", 1);
        for (const char* name : {"BACKPLANE_HIP_RUNTIME", "BACKPLANE_HIPRTC"})
            setenv(name, BACKPLANE_STAND_INS "/gpu/libstand_in_hip.so", 1);
        make_driver("");
    }

    static void make_driver(const char* words) { setenv("STAND_IN_GPU", words, 1); }
    CompiledModel compile(const std::string& device, const CompilationOptions& options = {}) {
        return {runtime, sum_and_product(), {.devices = device, .no_fallback = true}, options};
    }

    Runtime runtime;
};

/// Calls the driver as a host that has its own use for the GPU would.
template <typename... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
    static void* const driver = dlopen(BACKPLANE_STAND_INS "/gpu/libstand_in_cuda.so", RTLD_NOW);
    REQUIRE(reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...) == 0);
}

/// A host's own stream on the first device, and an upload on it that nobody has waited for.
struct QueuedUpload {
    QueuedUpload(bool has_own_stream, const Floats& values, const Tensor& to) {
        const std::size_t size = values.size() * sizeof(float);
        call_cuda("cuDevicePrimaryCtxRetain", &context, 0);
        call_cuda("cuCtxPushCurrent_v2", context);
        if (has_own_stream) call_cuda("cuStreamCreate", &stream, 1U);
        call_cuda("cuMemHostAlloc", &pinned, size, 0U);
        std::ranges::copy(values, pinned);
        call_cuda("cuMemcpyHtoDAsync_v2", to.buffer().handle, pinned, size, stream);
        call_cuda("cuCtxPopCurrent_v2", static_cast<void**>(nullptr));
    }

    void* context = nullptr;
    void* stream = nullptr;
    float* pinned = nullptr;
};

TEST_CASE_METHOD(OnStandIn, "a run on the caller's stream comes after what the caller has queued") {
    const Device device = runtime.open("cuda:0");
    const Tensor a = row({1, 2}).to(device);
    // The second device reads the first one's tensor, and the host does for the third.
    Context context(compile(GENERATE("cuda:0", "cuda:1", "reference")));
    context.bind_input("a", a);
    context.bind_input("b", row({3, 4}));
    const QueuedUpload upload(GENERATE(true, false), {10, 20}, a);
    context.run();
    CHECK(floats_of(context.output("sum")) == Floats{4, 6});
    context.use_stream(device, upload.stream);
    context.run();
    CHECK(floats_of(context.output("sum")) == Floats{13, 24});
}

TEST_CASE_METHOD(OnStandIn, "a run waits for the caller's stream to fill an input on the host") {
    const Device device = runtime.open("cuda:0");
    const Tensor source = row({0}).to(device);
    const QueuedUpload upload(true, {0}, source);
    Context context(compile("cuda:0"));
    context.use_stream(device, upload.stream);
    context.bind_input("a", Tensor::wrap({1}, std::span(upload.pinned, 1)));
    context.bind_input("b", row({10}));
    context.run();
    row({5}).copy_to(source);
    call_cuda("cuCtxPushCurrent_v2", upload.context);
    call_cuda("cuMemcpyDtoHAsync_v2", upload.pinned, source.buffer().handle, sizeof(float), upload.stream);
    call_cuda("cuCtxPopCurrent_v2", static_cast<void**>(nullptr));
    context.run();
    CHECK(floats_of(context.output("sum")) == Floats{15});
}

TEST_CASE_METHOD(OnStandIn, "the caller's pointers are checked, also for overlap") {
    const Device device = runtime.open("cuda:0");
    const Tensor memory = row({1, 2, 3, 4}).to(device);
    const auto pointer_at = [&](std::size_t bytes) {
        bp_buffer buffer = memory.buffer();
        buffer.handle = static_cast<std::byte*>(buffer.handle) + bytes;
        buffer.size = 2 * sizeof(float);
        return Tensor::wrap(device, DataType::f32, {2}, buffer);
    };
    CHECK_THROWS_WITH(pointer_at(1), ContainsSubstring("aligned to 4"));
    Context context(compile("cuda:0"));
    context.bind_input("a", pointer_at(0));
    context.bind_input("b", row({10, 10}));
    context.bind_output("sum", pointer_at(4));
    context.run();
    CHECK(floats_of(memory) == Floats{1, 11, 12, 4});
    CHECK(floats_of(context.output("result")) == Floats{11, 24});
    context.bind_output("result", pointer_at(8));
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("the same memory"));
}

TEST_CASE_METHOD(OnStandIn, "a tensor moves between runtimes, but a stream does not") {
    const Runtime other;
    CHECK(floats_of(row({5, 6}).to(runtime.open("cuda:0")).to(other.open("cuda:1"))) == Floats{5, 6});
    CHECK_THROWS_WITH(Context(compile("cuda:0")).use_stream(other.open("cuda:0"), nullptr),
                      ContainsSubstring("the model's runtime"));
}

TEST_CASE_METHOD(OnStandIn, "without graphs the kernels are launched one by one") {
    const bool is_asked = GENERATE(true, false);
    Context context(compile("cuda", {.provider_options = {{"graphs", is_asked ? "off" : "on"}}}));
    make_driver(is_asked ? "" : "no_graphs");
    for (const float a : {1.0F, 2.0F, 3.0F}) CHECK(run_with(context, {a}, {1}) == Floats{(a + 1) * a});
    make_driver("no_launches");
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("launch a kernel"));
}

TEST_CASE_METHOD(OnStandIn, "a device without a driver's streams says so") {
    Context context(compile("cuda"));
    CHECK_THROWS_WITH(context.use_stream(runtime.open("reference"), nullptr),
                      ContainsSubstring("cannot use the caller's stream"));
    CHECK(run_with(context, {1}, {2}) == Floats{3});
}

TEST_CASE_METHOD(OnStandIn, "between two GPUs a tensor passes through the host only if they are no peers") {
    const std::string plugin = GENERATE("cuda", "hip");
    const bool are_peers = GENERATE(true, false);
    make_driver(are_peers ? "" : "no_peers");
    const CompiledModel compiled(
        runtime, sum_and_product(),
        {.devices = plugin + ":0", .no_fallback = true, .pins = {{"times", plugin + ":1"}}});
    Context context(compiled);
    for (const float a : {1.0F, 2.0F, 3.0F})
        CHECK(run_with(context, {a, 2}, {3, 4}) == Floats{(a + 3) * a, 12});
    const auto is_direct = [&](const CopyReport& copy) {
        return copy.from == plugin + ":0" && copy.to == plugin + ":1";
    };
    CHECK(std::ranges::count_if(compiled.explain().copies, is_direct) == (are_peers ? 1 : 0));
    CHECK(floats_of(row({5, 6}).to(runtime.open(plugin + ":1")).to(runtime.open(plugin + ":0"))) ==
          Floats{5, 6});
}

TEST_CASE_METHOD(OnStandIn, "statistics have the power that NVML reads") {
    CHECK(runtime.open("cuda").statistics().power_watts == 1.5);
    CHECK_FALSE(runtime.open("hip").statistics().power_watts);
}

TEST_CASE_METHOD(OnStandIn, "from the third run on a graph is replayed, and nothing is launched") {
    Context context(compile(GENERATE("cuda", "hip")));
    const Tensor a = row({1, 2});
    context.bind_input("a", a);
    context.bind_input("b", row({3, 4}));
    context.run();
    context.run();
    make_driver("no_launches");
    a.elements<float>()[0] = 2;
    context.run();
    CHECK(floats_of(context.output("result")) == Floats{10, 12});
    CHECK_THROWS_WITH(run_with(context, {1, 2, 3}, {1, 2, 3}), ContainsSubstring("launch a kernel"));
}

TEST_CASE_METHOD(OnStandIn, "a lost device fails its runs, and opens again if the driver recovers") {
    check_loss_and_reopening(runtime, GENERATE("cuda", "hip"), "STAND_IN_GPU", "lost");
}

TEST_CASE_METHOD(OnStandIn, "a loss that cuBLASLt is the first to meet is told as a loss") {
    constexpr std::int64_t side = 320;
    const Model square = ModelBuilder(17)
                             .input("a", DataType::f32, {side, side})
                             .input("b", DataType::f32, {side, side})
                             .node({.op = "MatMul", .inputs = {"a", "b"}, .outputs = {"result"}})
                             .output("result")
                             .build();
    Context context(CompiledModel(runtime, square, {.devices = "cuda", .no_fallback = true}));
    for (const char* name : {"a", "b"})
        context.bind_input(name, Tensor::of({side, side}, Floats(side * side)));
    make_driver("library_traps");
    check_fails_as_lost([&] { context.run(); });
}

TEST_CASE("a GPU that Level Zero loses in a launch fails its runs, and opens again") {
    constexpr const char* driver = BACKPLANE_STAND_INS "/level_zero/libstand_in_level_zero.so";
    if (!std::filesystem::exists(driver)) SKIP("the stand-in for Level Zero's driver needs Debian on x86-64");
    setenv("BACKPLANE_LEVEL_ZERO_LOADER", VENDORS "/pocl/lib/libze_loader.so.1", 1);
    setenv("POCL_CACHE_DIR", VENDORS "/pocl-kernels", 1);
    for (const char* name : {"BACKPLANE_OCLOC", "ZE_ENABLE_ALT_DRIVERS"}) setenv(name, driver, 1);
    const Runtime runtime;
    check_loss_and_reopening(runtime, "level_zero:0", "STAND_IN_LEVEL_ZERO", "lost_in_a_launch");
}

TEST_CASE_METHOD(OnStandIn, "defines reach the compiler, whose words reach the caller") {
    CHECK_THROWS_WITH(compile(GENERATE("cuda", "hip"), {.defines = {"workgroups=two names"}}),
                      ContainsSubstring("names"));
}

}  // namespace
}  // namespace backplane::testing
