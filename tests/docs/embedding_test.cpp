// The manual's examples for embedders, each with what it takes for granted around it.

#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

#include <backplane/api/conformance.hpp>
#include <backplane/api/layers.hpp>
#include <backplane/api/operators.hpp>
#include <backplane/sdk/operators.hpp>

#include "core/api/support.hpp"
#include "temporary_folder.hpp"

namespace backplane::testing {
namespace {

/// The examples run in a folder of their own, where they find the stand-ins and print into a string.
struct Example {
    Example() {
        setenv("BACKPLANE_PLUGIN_PATH", BACKPLANE_STAND_INS "/sim", 1);
        std::filesystem::current_path(folder.path);
    }
    Example(const Example&) = delete;
    Example& operator=(const Example&) = delete;
    ~Example() { std::cout.rdbuf(output); }

    static Model write_model(const std::string& file, const std::string& graph) {
        std::ofstream(file) << R"(<ir_version: 9, opset_import: ["" : 18, "com.example" : 1]> )" << graph;
        return Model::load(file);
    }
    static Context context_for(const Runtime& runtime, const std::string& graph,
                               const std::string& device = "cpu") {
        return Context(CompiledModel(runtime, write_model("model.onnx", graph), {.devices = device}));
    }

    TemporaryFolder folder;
    std::ostringstream printed;
    std::streambuf* output = std::cout.rdbuf(printed.rdbuf());
};

constexpr const char* doubling = "g (float[batch, tokens] x) => (float[batch, tokens] y) { y = Add (x, x) }";

TEST_CASE_METHOD(Example, "the first program prints its output") {
    write_model("model.onnx", doubling);
#include "embedding_1.inc"
    CHECK(printed.str() == "1\n3\n");
}

TEST_CASE_METHOD(Example, "warming up compiles every size") {
    const Runtime runtime;
    const Model model = write_model("model.onnx", doubling);
#include "embedding_2.inc"
    CHECK(compiled.statistics().compilations == 4 * 8);
}

TEST_CASE_METHOD(Example, "a decoder keeps its past") {
    const Runtime runtime;
    write_model("decoder.onnx",
                R"(g (float[n] past, float[1] input_ids) => (float[m] present, float[1] logits) {
        present = Concat <axis = 0> (past, input_ids)  logits = ReduceSum (present) })");
    const std::vector tokens{row({1}), row({2}), row({4})};
    Floats seen;
    const auto use = [&](const Tensor& logits) { seen.push_back(floats_of(logits).at(0)); };
#include "embedding_3.inc"
    CHECK(seen == Floats{1, 3, 7});
}

TEST_CASE_METHOD(Example, "a bucket serves several lengths with one compilation") {
    const Runtime runtime;
    const Model decoder = write_model(
        "model.onnx", "g (float[past] x, float[past] mask) => (float[past] y) { y = Add (x, mask) }");
#include "embedding_4.inc"
    Context context(compiled);
    for (const std::size_t length : {3, 9}) {
        context.bind_input("x", row(Floats(length, 1)));
        context.bind_input("mask", row(Floats(length, 2)));
        context.run();
        CHECK(floats_of(context.output("y")) == Floats(length, 3));
    }
    CHECK(compiled.statistics().compilations == 1);
}

TEST_CASE_METHOD(Example, "sequences and optionals are bound and read") {
    Context context = context_for(Runtime(), R"(g (seq(float[1]) frames, optional(float[1]) mask)
        => (seq(float[1]) boxes) { boxes = SequenceErase (frames) })");
    const Tensor first = row({1});
    const Tensor second = row({2});
    std::vector<Floats> seen;
    const auto use = [&](const Tensor& box) { seen.push_back(floats_of(box)); };
#include "embedding_5.inc"
    CHECK(seen == std::vector<Floats>{{1}});
}

TEST_CASE_METHOD(Example, "an endless run is cancelled") {
    Context context = context_for(Runtime(), R"(g (float[1] x) => (float[1] y) <bool on = {1}> {
        y = Loop ("", on, x) <body = step (int64 i, bool go, float[1] v) => (bool more, float[1] next) {
            more = Identity (go)  next = Neg (v) }> })");
    context.bind_input("x", row({1}));
    const auto example = [&] {
#include "embedding_6.inc"
    };
    CHECK_THROWS_WITH(example(), ContainsSubstring("cancelled"));
}

TEST_CASE_METHOD(Example, "a sound device fails no check") {
#include "conformance_1.inc"
    CHECK_FALSE(conformance_checks().empty());
    CHECK(printed.str().empty());
}

TEST_CASE_METHOD(Example, "a GPU runs on the caller's buffer and stream") {
    for (const char* name : {"BACKPLANE_CUDA_DRIVER", "BACKPLANE_NVRTC"})
        setenv(name, BACKPLANE_STAND_INS "/gpu/libstand_in_cuda.so", 1);
    const Runtime runtime;
    Context context = context_for(runtime, doubling, "cuda:0");
    const Sizes shape{1, 2};
    const Tensor owner = Tensor::of<float>(shape, {1, 2}).to(runtime.open("cuda:0"));
    void* const device_pointer = static_cast<std::byte*>(owner.buffer().handle) + owner.buffer().offset;
    const std::uint64_t bytes = 8;
    void* const my_stream = nullptr;
#include "cuda_and_hip_1.inc"
    CHECK(floats_of(context.output("y")) == Floats{2, 4});
}

TEST_CASE_METHOD(Example, "fixed edges are no input any more") {
    const Runtime runtime;
    write_model("gcn.onnx",
                "g (float[n] x, int64[e] edge_index) => (float[e] y) { y = Gather (x, edge_index) }");
    const Tensor edges = Tensor::of<std::int64_t>({2}, {1, 0});
#include "graph_networks_1.inc"
    Context context(compiled);
    context.bind_input("x", row({5, 7}));
    context.run();
    CHECK(floats_of(context.output("y")) == Floats{7, 5});
}

TEST_CASE_METHOD(Example, "layers build a graph network") {
    ModelBuilder builder(20);
    builder.input("x", DataType::f32, {"nodes", 1})
        .constant("edges", Tensor::of<std::int64_t>({2, 2}, {0, 1, 1, 0}))
        .constant("graph_of_node", Tensor::of<std::int64_t>({2}, {0, 0}))
        .constant("graphs", Tensor::of<std::int64_t>({}, {1}))
        .constant("w", Tensor::of<float>({1, 1}, {2}))
        .constant("b", row({1}));
#include "graph_networks_2.inc"
    const Model model = builder.build();
    Context context(CompiledModel(Runtime(), model));
    context.bind_input("x", Tensor::of<float>({2, 1}, {1, 3}));
    context.run();
    CHECK(std::abs(floats_of(context.output(model.outputs().at(0).name)).at(0) - 5) < 1e-5);
}

TEST_CASE_METHOD(Example, "an isolated runtime runs a model") {
#include "isolation_1.inc"
    Context context(CompiledModel(runtime, sum_and_product(), {.devices = "sim"}));
    CHECK(run_with(context, {2}, {3}) == Floats{10});
}

TEST_CASE_METHOD(Example, "a program's own operator runs") {
#include "operators_1.inc"
    const Runtime runtime;
    add_operators(runtime, std::move(operators));
    Context context =
        context_for(runtime, "g (float[1] x) => (float[1] y) { y = com.example.Swish <beta = 0.0> (x) }");
    context.bind_input("x", row({3}));
    context.run();
    CHECK(floats_of(context.output("y")) == Floats{1.5});
}

TEST_CASE_METHOD(Example, "a run is profiled") {
    const Runtime runtime;
    Context context(CompiledModel(runtime, sum_and_product(), {.devices = "cpu"}));
    run_with(context, {2}, {3});
#include "profiling_1.inc"
    CHECK(profile.devices.size() == 1);
    CHECK_THAT(page, ContainsSubstring("plus"));
}

TEST_CASE_METHOD(Example, "imported memory is used in place") {
    const Runtime runtime;
    Context context =
        context_for(runtime, "g (float[1, 3, 224, 224] image) => (y) { y = Add (image, image) }", "sim");
    alignas(64) static std::array<float, std::size_t{3} * 224 * 224> memory;
    const std::span<float> pixels(memory);
#include "several_devices_1.inc"
    pixels.back() = 4;
    context.run();
    CHECK(floats_of(context.output("y")).back() == 8);
}

TEST_CASE_METHOD(Example, "a model is compiled to be verified") {
    const Runtime runtime;
    const Model model = sum_and_product();
#include "verify_1.inc"
    Context context(compiled);
    CHECK(run_with(context, {2}, {3}) == Floats{10});
    CHECK_FALSE(verification_of(compiled).difference);
}

}  // namespace
}  // namespace backplane::testing
