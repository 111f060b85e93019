#include "cpu_runtime/kernel_image.hpp"

#include "codegen/saved_program.hpp"
#include "codegen/value_facts.hpp"
#include "cpu_runtime/support.hpp"

namespace backplane::codegen {

template <>
constexpr auto members_of<Range> = std::tuple{&Range::least, &Range::greatest};
template <>
constexpr auto members_of<WeightRange> = std::tuple{&WeightRange::constant, &WeightRange::range};
template <>
constexpr auto members_of<cpu::Step> =
    std::tuple{&cpu::Step::function, &cpu::Step::operands, &cpu::Step::symbols, &cpu::Step::result,
               &cpu::Step::tasks,    &cpu::Step::cost,     &cpu::Step::phase,   &cpu::Step::description,
               &cpu::Step::origins,  &cpu::Step::checks,   &cpu::Step::saving,  &cpu::Step::work};

}  // namespace backplane::codegen

namespace backplane::cpu_runtime {
namespace {

/// It changes with the bytes, and with what a step's function expects of its caller.
constexpr std::uint64_t format_version = 1;

void restore_steps(KernelImage& image, const codegen::RestoredGraph& graph) {
    const std::set<std::string> symbols(image.program.symbols.begin(), image.program.symbols.end());
    for (codegen::cpu::Step& step : image.program.steps) {
        codegen::expect_well_formed(step.function < image.objects.size() &&
                                    step.phase <= codegen::Phase::run);
        for (const std::string& symbol : step.symbols) codegen::expect_well_formed(symbols.contains(symbol));
        for (codegen::Operand& operand : step.operands) graph.renumber(operand);
        graph.renumber(step.result);
    }
}

void check_weights(std::span<const codegen::WeightRange> relied_on, const Graph& subgraph) {
    const std::vector<const Node*> producers = producers_of(subgraph);
    for (const auto& [constant, range] : relied_on) {
        const Node* node = constant < producers.size() ? producers[constant] : nullptr;
        if (node == nullptr || node->op != Op::constant)
            fail(ErrorCode::invalid_argument, "the kernel is of another subgraph");
        if (!range.contains(codegen::measure_bytes(*node)))
            fail(ErrorCode::unsupported, "the kernel is for weights of a narrower range");
    }
}

}  // namespace

KernelImage compile_image(const Graph& subgraph, const InstructionSet& instruction_set,
                          const CompilationOptions& options, const Services& services) {
    KernelImage image{
        .program = codegen::cpu::generate_program(subgraph, tuning_for(instruction_set, options),
                                                  options.aggressive, services.cancellation),
        .subgraph_values = subgraph.values.size(),
        .needs = instruction_set.needs,
        .level = options.optimization_level};
    const std::vector<std::string> functions = std::exchange(image.program.functions, {});
    for (std::size_t i = 0; options.debug && i < functions.size(); ++i)
        image.source +=
            concatenate("; function ", i, " for ", instruction_set.name, '\n', functions[i], '\n');
    codegen::keep_only_constants(image.program.graph, codegen::values_in_use(image.program.steps));
    image.objects = compile_modules(functions, instruction_set, image.level, services);
    return image;
}

std::vector<std::byte> serialize_image(const KernelImage& image) {
    const codegen::cpu::Program& program = image.program;
    std::set<ValueId> used = codegen::values_in_use(program.steps);
    for (const codegen::cpu::Step& step : program.steps) used.insert(step.result);
    codegen::ArchiveWriter archive;
    archive.write_each(format_version, image.needs, image.level,
                       codegen::save_graph(program.graph, image.subgraph_values, used), program.symbols,
                       program.steps, image.objects, program.relied_on);
    return codegen::seal(std::move(archive));
}

KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph) {
    codegen::ArchiveReader archive = codegen::unseal(bytes, format_version);
    KernelImage image{.subgraph_values = subgraph.values.size()};
    archive.fill_each(image.needs, image.level);
    codegen::RestoredGraph graph(archive.read<codegen::SavedGraph>(), subgraph);
    archive.fill_each(image.program.symbols, image.program.steps, image.objects, image.program.relied_on);
    archive.expect_end();
    restore_steps(image, graph);
    image.program.graph = std::move(graph).finish();
    check_weights(image.program.relied_on, subgraph);
    return image;
}

}  // namespace backplane::cpu_runtime
