#include <fstream>

#include <unistd.h>

#include "core/api/support.hpp"

// Defined in from_c.c. They return the line of the first check that fails, or 0.
extern "C" int check_a_run_from_c();
extern "C" int check_misuse_from_c();
#include "temporary_folder.hpp"

namespace backplane::testing {
namespace {

const Placement on_reference{.devices = "reference"};

/// ONNX for `y = Neg(x)` on `f32[2]`, assembled from the field numbers of onnx.proto.
std::string negation_onnx() {
    const auto field = [](int number, const std::string& content) {
        return std::string{static_cast<char>((number * 8) + 2), static_cast<char>(content.size())} + content;
    };
    const std::string type = field(2, field(1, "\x08\x01" + field(2, field(1, "\x08\x02"))));
    const std::string graph = field(1, field(1, "x") + field(2, "y") + field(4, "Neg")) +
                              field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
    return "\x08\x08" + field(7, graph) + field(8, "\x10\x11");
}

TEST_CASE("the API works from C") {
    CHECK(check_a_run_from_c() == 0);
    CHECK(check_misuse_from_c() == 0);
}

TEST_CASE("a value shares its tensors, and refuses those that do not suit its kind") {
    using Kind = PortValue::Kind;
    const Tensor first = row({1, 2});
    const PortValue sequence = PortValue::sequence({first, row({3})});
    CHECK(sequence.kind() == Kind::sequence);
    CHECK(sequence.tensors().at(0).bytes().data() == first.bytes().data());
    CHECK(PortValue::nothing().tensors().empty());
    CHECK_THROWS_WITH(PortValue::of(Kind::tensor, {}), ContainsSubstring("0 tensors"));
    CHECK_THROWS_WITH(PortValue::of(Kind::nothing, {first}), ContainsSubstring("without a value"));
    CHECK_THROWS_WITH(PortValue::of(static_cast<Kind>(3), {}), ContainsSubstring("number 3"));
    CHECK_THROWS_WITH(PortValue::sequence({first, Tensor::of<double>({1}, {1})}),
                      ContainsSubstring("f32 and f64"));
    bp_tensor* beyond = nullptr;
    CHECK(bp_value_get_tensor(sequence.get(), 2, &beyond, nullptr) == BP_INVALID_ARGUMENT);
}

TEST_CASE_METHOD(TemporaryFolder, "an empty sequence is saved as one, and differs from an absent optional") {
    const Port port{.name = "s", .sequence = true, .optional = GENERATE(false, true)};
    for (const char* name : {"s.pb", "s.npz"}) {
        PortValue::sequence({}).save(path / name, port);
        CHECK(PortValue::load(path / name, port).kind() == PortValue::Kind::sequence);
        CHECK(PortValue::load(path / name, port).tensors().empty());
    }
    CHECK_THROWS_WITH(PortValue::sequence({}).save(path / "s.npy", port), ContainsSubstring(".npz or .pb"));
    CHECK_THROWS_WITH(PortValue::nothing().save(path / "s.npz", port), ContainsSubstring("only the .pb"));
}

TEST_CASE_METHOD(TemporaryFolder, "the C example runs a model file on a tensor file") {
    std::ofstream(path / "neg.onnx", std::ios::binary) << negation_onnx();
    row({1, -2}).save(path / "x.npy");
    const std::string command = concatenate("cd ", path, " && '" RUN_MODEL "' neg.onnx x x.npy y y.pb");
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
    const Tensor y = Tensor::load(path / "y.pb");
    CHECK(y.name() == "y");
    CHECK(floats_of(y) == Floats{-1, 2});
}

TEST_CASE("a model comes from bytes") {
    const std::string onnx = negation_onnx();
    const auto bytes = std::as_bytes(std::span(onnx));
    const Model model = Model::parse({bytes.begin(), bytes.end()});
    CHECK(model.inputs().at(0).shape->at(0).size == 2);
    CHECK_THAT(model.text(), ContainsSubstring("neg"));
    CHECK(CompiledModel(Runtime(), model, on_reference).explain().nodes.at(0).name == "Neg#0");
    CHECK_THROWS_AS(Model::parse({bytes.begin(), bytes.begin() + 20}), Error);
}

TEST_CASE("outputs have the types and symbolic shapes that follow from the inputs") {
    const Model model = ModelBuilder(17)
                            .input("x", DataType::i32, {"rows", 3})
                            .node({"Concat", {"x", "x"}, {"y"}, {{"axis", 0}}})
                            .output("y")
                            .build();
    const Port y = model.outputs().at(0);
    CHECK(y.name == "y");
    CHECK(y.element == DataType::i32);
    CHECK(y.shape->at(0).symbol == "2*rows");
    CHECK(y.shape->at(1).size == 3);

    Context context(CompiledModel(Runtime(), model, on_reference));
    context.bind_input("x", Tensor::allocate(DataType::i32, {5, 3}));
    CHECK(context.output_shape("y") == Sizes{10, 3});
    CHECK_THROWS_WITH(context.bind_input("x", Tensor::allocate(DataType::i32, {5, 4})),
                      "input 'x' has shape [5, 4], but the model takes [rows, 3]");
}

TEST_CASE("the builder refuses what cannot be a model") {
    ModelBuilder builder(17);
    builder.input("x", DataType::f32, {2});
    CHECK_THROWS_WITH(builder.constant("x", row({1})), ContainsSubstring("already has"));
    CHECK_THROWS_WITH(builder.input("z", DataType::f32, {-1}), ContainsSubstring("input 'z'"));
    builder.node({"Frobnicate", {"x"}, {"y"}}).output("y");
    CHECK_THROWS_WITH(builder.build(), ContainsSubstring("Frobnicate"));
}

TEST_CASE("a tensor's memory must suit its type") {
    alignas(float) std::array<std::byte, 9> bytes{};
    const std::span<std::byte> memory(bytes);
    CHECK_THROWS_WITH(Tensor::wrap(DataType::f32, {3}, memory),
                      "f32[3] takes 12 bytes, but the memory has 9");
    CHECK_THROWS_WITH(Tensor::wrap(DataType::f32, {2}, memory.subspan(1)), ContainsSubstring("aligned to 4"));
    CHECK_THROWS_WITH(Tensor::allocate(DataType::f32, {-1}), ContainsSubstring("negative"));
    CHECK_THROWS_WITH(Tensor::allocate(DataType::f32, {INT64_MAX, 2}), ContainsSubstring("too large"));
    CHECK_THROWS_WITH(row({1}).copy_to(row({1, 2})), "cannot copy f32[1] into f32[2]");
    CHECK_THROWS_WITH(row({1}).elements<int>(), "the tensor holds f32, not i32");
}

TEST_CASE("unknown devices and pins are errors") {
    const Runtime runtime;
    CHECK_THROWS_WITH(CompiledModel(runtime, sum_and_product(), {.devices = "abacus"}),
                      ContainsSubstring("abacus"));
    CHECK_THROWS_WITH(CompiledModel(runtime, sum_and_product(), {.pins = {{"minus", "reference"}}}),
                      "cannot pin 'minus': the model has no such node.");
}

TEST_CASE("compiling reports its progress and can be cancelled") {
    std::string last;
    Monitor monitor{[&](std::string_view stage, std::size_t done, std::size_t total) {
        last = concatenate(stage, ' ', done, '/', total);
    }};
    const CompiledModel compiled(Runtime(), sum_and_product(), on_reference, {}, monitor);
    CHECK(last == "compiling 1/1");
    compiled.warm_up({{"n", 2, 6, 2}}, monitor);
    CHECK(last == "warming up 3/3");
    CHECK_THROWS_WITH(compiled.warm_up({}), "warming up needs a range for 'n'");
    CHECK_THROWS_WITH(compiled.warm_up({{"m"}}), ContainsSubstring("no dimension 'm'"));
    CHECK_THROWS_WITH(compiled.warm_up({{"n", 0, INT64_MAX}}), ContainsSubstring("larger steps"));

    monitor.is_cancelled = [] { return true; };
    CHECK_THROWS_WITH(CompiledModel(Runtime(), sum_and_product(), on_reference, {}, monitor),
                      ContainsSubstring("cancelled"));
}

TEST_CASE("the caller chooses the threads") {
    CHECK(Runtime({.threads = 3}).threads() == 3);
    bp_executor executor{sizeof(bp_executor), nullptr, 7, nullptr};
    CHECK_THROWS_WITH(Runtime({.executor = &executor}), ContainsSubstring("parallel_for"));
    executor.parallel_for = [](void*, std::size_t count, bp_task task, void* argument) {
        for (std::size_t index = 0; index < count; ++index) task(argument, index);
    };
    CHECK(Runtime({.threads = 3, .executor = &executor}).threads() == 7);
}

}  // namespace
}  // namespace backplane::testing
