#include "stand_ins/matrix_unit.hpp"

#include <catch2/generators/catch_generators.hpp>

#include "cpu/jit.hpp"
#include "cpu_runtime/kernel.hpp"
#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using stand_in::MatrixUnit;

/// Generates code for a processor with AMX, and runs it on the stand-in.
class WithMatrixUnit final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return "amx"; }
    [[nodiscard]] HardwareCapability capability() const override { return cpu_.capability(); }
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override {
        return cpu_.supports(graph, node, options);
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        const codegen::cpu::Machine machine{.vector_bytes = 64,
                                            .vector_registers = 32,
                                            .byte_products = codegen::ir::ByteSigns::unsigned_by_signed,
                                            .has_matrix_unit = true};
        cpu_runtime::KernelImage image{codegen::cpu::generate_program(
            subgraph, {.machine = machine, .precision = options.precision}, false)};
        for (std::string& function : image.program.functions) function = MatrixUnit::redirect(function);
        image.objects =
            compile_modules(image.program.functions, host_instruction_sets().front(), 2, services);
        return std::make_unique<cpu_runtime::CpuKernel>(name(), std::move(image), load_native_code, memory(),
                                                        profiler_, services);
    }

private:
    CpuProvider cpu_;
    HostTimerProfiler profiler_;
};

/// Only the order of the additions may differ from `expected`.
void check_on_stand_in(const Graph& graph, Precision precision, const Graph& expected) {
    WithMatrixUnit provider;
    const Compiled compiled(provider, graph, {.precision = precision});
    CHECK(std::ranges::count_if(compiled.info().steps, [](const KernelStep& step) {
              return step.description.find("on the matrix unit") != std::string::npos;
          }) == 1);
    for (const std::int64_t rows : {0, 1, 8, 9, 16, 17, 40, 600}) {
        const SymbolValues sizes{{"rows", rows}};
        const std::vector<Bytes> inputs = random_inputs(graph, sizes);
        check_close(compiled.run(inputs, sizes)[0], run_reference(expected, inputs, sizes)[0],
                    graph.type(graph.outputs[0]).element);
        CHECK(MatrixUnit::is_released());
    }
}

}  // namespace

TEST_CASE("products of bytes are exact on a stand-in for AMX") {
    const auto [type, depth, columns] =
        GENERATE(table<DataType, int, int>({{DataType::u8, 256, 64}, {DataType::i8, 132, 141}}));
    Sketch sketch;
    const ValueId x = sketch.tensor({2, Dim::symbol("rows"), depth}, type);
    const ValueId left = sketch.centred(x, sketch.codes(type, {}));
    const ValueId steps = sketch.codes(type, {depth, columns});
    sketch.give(sketch.apply(Op::dot, {left, sketch.centred(steps, sketch.codes(type, {columns}))}));
    check_on_stand_in(sketch.graph(), Precision::model, sketch.graph());
}

TEST_CASE("with precision bf16, a stand-in for AMX multiplies rounded operands and sums in f32") {
    const auto layer = [](DataType operands) {
        Sketch sketch;
        const auto rounded = [&](ValueId x) { return sketch.cast(sketch.cast(x, operands), DataType::f32); };
        const ValueId x = rounded(sketch.transpose(sketch.tensor({190, Dim::symbol("rows")}), {1, 0}));
        const ValueId product = sketch.apply(Op::dot, {x, rounded(sketch.weight({190, 100}))});
        sketch.give(sketch.add(product, sketch.weight({100})));
        return Graph(sketch.graph());
    };
    check_on_stand_in(layer(DataType::f32), Precision::bf16, layer(DataType::bf16));
}

}  // namespace backplane::cpu::testing
