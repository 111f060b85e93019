#include <cstdlib>

#include <dlfcn.h>

#include "core/api/support.hpp"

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
        void* context = nullptr;
        const std::size_t size = values.size() * sizeof(float);
        call_cuda("cuDevicePrimaryCtxRetain", &context, 0);
        call_cuda("cuCtxPushCurrent_v2", context);
        if (has_own_stream) call_cuda("cuStreamCreate", &stream, 1U);
        call_cuda("cuMemHostAlloc", &pinned, size, 0U);
        std::ranges::copy(values, pinned);
        call_cuda("cuMemcpyHtoDAsync_v2", to.buffer().handle, pinned, size, stream);
        call_cuda("cuCtxPopCurrent_v2", &context);
    }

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
    const std::string device = GENERATE("cuda", "hip");
    Context context(compile(device));
    CHECK(run_with(context, {1}, {2}) == Floats{3});
    make_driver("lost");
    CHECK_THROWS(context.run());
    make_driver("");
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("the device was lost"));
    Context reopened(compile(device));
    CHECK(run_with(reopened, {2}, {2}) == Floats{8});
}

TEST_CASE_METHOD(OnStandIn, "defines reach the compiler, whose words reach the caller") {
    CHECK_THROWS_WITH(compile(GENERATE("cuda", "hip"), {.defines = {"workgroups=two names"}}),
                      ContainsSubstring("names"));
}

}  // namespace
}  // namespace backplane::testing
