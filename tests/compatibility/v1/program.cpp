// A program of version 1. It prints what it learns from a run on the device that it is given.

#include <iostream>

#include <backplane/api/operators.hpp>
#include <backplane/backplane.hpp>

using namespace backplane;

namespace {

Operators own_operators() {
    Operators operators;
    operators.add(
        {.name = "com.example.Twice", .decomposition = [](GraphBuilder& build, const OperatorCall& call) {
             return std::vector{build.add(call.operand(0), call.operand(0))};
         }});
    return operators;
}

Model stored_and_read(const Model& model) {
    const auto file = std::make_shared<const std::string>(model.serialize());
    return Model::parse_compiled(std::as_bytes(std::span(*file)), file);
}

}  // namespace

int main(int argc, char** argv) try {
    const std::string device = argv[argc - 1];
    const Runtime runtime({.threads = 1, .no_cache = true});
    add_operators(runtime, own_operators());
    const Model model = stored_and_read(
        ModelBuilder(18)
            .import_domain("com.example", 1)
            .input("x", DataType::f32, {2})
            .constant("c", Tensor::of<float>({2}, {10, 20}))
            .node({.op = "Add", .inputs = {"x", "c"}, .outputs = {"sum"}, .name = "plus"})
            .node({.op = "Twice", .inputs = {"sum"}, .outputs = {"y"}, .domain = "com.example"})
            .output("y")
            .build());
    const CompiledModel compiled(runtime, model, {.devices = device, .no_fallback = true},
                                 {.optimization_level = 1});
    Context context(compiled);
    context.bind_input("x", Tensor::of<float>({2}, {1, 2}).to(runtime.open(device)));
    runtime.start_profile("run");
    context.run();
    runtime.stop_profile("run");

    const Tensor y = context.output("y");
    std::cout << y.elements<float>()[0] << ' ' << y.elements<float>()[1] << '\n'
              << model.inputs().at(0).name << ' ' << model.inputs().at(0).element.value() << '\n'
              << compiled.explain().nodes.at(0).name << ' '
              << (compiled.explain().nodes.at(0).device == runtime.resolve(device).id) << '\n'
              << (compiled.statistics().compilations > 0) << ' ' << runtime.profile("run").devices.size()
              << '\n';
    try {
        context.bind_input("absent", y);
    } catch (const Error& error) {
        std::cout << static_cast<int>(error.code()) << '\n';
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
