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
    codegen::ArchiveWriter archive;
    archive.write_each(
        format_version, image.needs, image.level,
        codegen::save_graph(program.graph, image.subgraph_values, codegen::values_in_use(program.steps)),
        program.symbols, program.steps, image.objects, program.relied_on);
    return codegen::seal(std::move(archive));
}

KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph) {
    codegen::ArchiveReader archive = codegen::unseal(bytes, format_version);
    KernelImage image;
    codegen::SavedGraph graph;
    archive.fill_each(image.needs, image.level, graph, image.program.symbols, image.program.steps,
                      image.objects, image.program.relied_on);
    image.subgraph_values = graph.subgraph_values;
    image.program.graph = restore_graph(std::move(graph), subgraph);
    const std::vector<const Node*> producers = producers_of(subgraph);
    for (const auto& [constant, range] : image.program.relied_on) {
        if (!range.contains(codegen::measure_bytes(*producers.at(constant))))
            fail(ErrorCode::unsupported, "the kernel is for weights of a narrower range");
    }
    return image;
}

}  // namespace backplane::cpu_runtime
