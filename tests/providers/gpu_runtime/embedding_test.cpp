#include <cstdlib>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

struct OnStandIn {
    OnStandIn() {
        for (const char* name : {"BACKPLANE_CUDA_DRIVER", "BACKPLANE_NVRTC"})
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
