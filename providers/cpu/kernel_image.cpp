#include "cpu/kernel_image.hpp"

#include <llvm/Support/xxhash.h>

#include "codegen/value_facts.hpp"
#include "cpu/archive.hpp"
#include "cpu/options.hpp"

namespace backplane::cpu {

using codegen::Operand;
using codegen::cpu::Step;

namespace {

/// It changes with the bytes, and with what a step's function expects of its caller.
constexpr std::uint64_t format_version = 1;

/// A tensor that steps use.
struct SavedValue {
    ValueId id = 0;
    TensorType type;
    std::string elements;  ///< Of a constant that the generator has made.
};

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
    return llvm::xxh3_64bits({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

std::set<ValueId> values_in_use(const codegen::cpu::Program& program) {
    std::set<ValueId> used;
    for (const Step& step : program.steps) {
        for (const Operand& operand : step.operands) {
            if (operand.kind == Operand::Kind::tensor || operand.kind == Operand::Kind::reordered_constant)
                used.insert(operand.value);
        }
    }
    return used;
}

}  // namespace

template <>
constexpr auto members_of<SavedValue> = std::tuple{&SavedValue::id, &SavedValue::type, &SavedValue::elements};
template <>
constexpr auto members_of<TensorType> = std::tuple{&TensorType::element, &TensorType::shape};
template <>
constexpr auto members_of<Origin> = std::tuple{&Origin::name, &Origin::op};
template <>
constexpr auto members_of<Operand> =
    std::tuple{&Operand::kind, &Operand::value, &Operand::order, &Operand::bytes};
template <>
constexpr auto members_of<codegen::Saving> = std::tuple{&codegen::Saving::rule, &codegen::Saving::bytes};
template <>
constexpr auto members_of<codegen::Work> = std::tuple{&codegen::Work::multiply_adds, &codegen::Work::bytes};
template <>
constexpr auto members_of<codegen::Range> = std::tuple{&codegen::Range::least, &codegen::Range::greatest};
template <>
constexpr auto members_of<codegen::WeightRange> =
    std::tuple{&codegen::WeightRange::constant, &codegen::WeightRange::range};
template <>
constexpr auto members_of<Step> = std::tuple{
    &Step::function, &Step::operands,    &Step::symbols, &Step::result, &Step::tasks,  &Step::cost,
    &Step::phase,    &Step::description, &Step::origins, &Step::checks, &Step::saving, &Step::work};

KernelImage compile_image(const Graph& subgraph, const InstructionSet& instruction_set,
                          const CompilationOptions& options, const Services& services) {
    KernelImage image{.program = codegen::cpu::generate_program(
                          subgraph, tuning_for(instruction_set, options), options.aggressive),
                      .subgraph_values = subgraph.values.size(),
                      .needs = instruction_set.needs,
                      .level = options.optimization_level};
    const std::vector<std::string> functions = std::exchange(image.program.functions, {});
    for (std::size_t i = 0; options.debug && i < functions.size(); ++i)
        image.source +=
            concatenate("; function ", i, " for ", instruction_set.name, '\n', functions[i], '\n');
    const std::set<ValueId> used = values_in_use(image.program);
    std::erase_if(image.program.graph.nodes,
                  [&](const Node& node) { return node.op != Op::constant || !used.contains(node.output()); });
    image.program.graph.nodes.shrink_to_fit();
    image.objects = compile_modules(functions, instruction_set, image.level, services);
    return image;
}

std::vector<std::byte> serialize_image(const KernelImage& image) {
    const Graph& graph = image.program.graph;
    const std::vector<const Node*> constants = producers_of(graph);
    std::vector<SavedValue> values;
    for (const ValueId id : values_in_use(image.program)) {
        SavedValue& saved = values.emplace_back(SavedValue{id, graph.type(id), {}});
        if (id < image.subgraph_values || constants[id] == nullptr) continue;
        const std::span<const std::byte> elements = constants[id]->weight->bytes();
        saved.elements.assign(reinterpret_cast<const char*>(elements.data()), elements.size());
    }
    ArchiveWriter archive;
    archive.write_each(format_version, image.needs, image.level, image.subgraph_values, graph.values.size(),
                       values, image.program.symbols, image.program.steps, image.objects,
                       image.program.relied_on);
    archive.write_each(checksum_of(archive.bytes));
    return std::move(archive.bytes);
}

KernelImage deserialize_image(std::span<const std::byte> bytes, const Graph& subgraph) {
    const std::span<const std::byte> content =
        bytes.first(bytes.size() - std::min(bytes.size(), sizeof(std::uint64_t)));
    if (ArchiveReader(bytes.subspan(content.size())).read<std::uint64_t>() != checksum_of(content))
        fail(ErrorCode::invalid_argument, "the kernel's bytes are damaged");
    ArchiveReader archive(content);
    if (archive.read<std::uint64_t>() != format_version)
        fail(ErrorCode::unsupported, "the kernel is of another version of this plugin");
    KernelImage image;
    std::size_t value_count = 0;
    std::vector<SavedValue> values;
    archive.fill_each(image.needs, image.level, image.subgraph_values, value_count, values,
                      image.program.symbols, image.program.steps, image.objects, image.program.relied_on);
    if (image.subgraph_values != subgraph.values.size())
        fail(ErrorCode::invalid_argument, "the kernel is of another subgraph");

    Graph& graph = image.program.graph;
    graph = {
        .values = std::vector<Value>(value_count), .inputs = subgraph.inputs, .outputs = subgraph.outputs};
    const std::vector<const Node*> producers = producers_of(subgraph);
    for (const auto& [constant, range] : image.program.relied_on) {
        if (!range.contains(codegen::measure_bytes(*producers.at(constant))))
            fail(ErrorCode::unsupported, "the kernel is for weights of a narrower range");
    }
    for (SavedValue& saved : values) {
        graph.values.at(saved.id).type = std::move(saved.type);
        Weight weight = saved.elements.empty() ? nullptr : copy_to_weight<char>(saved.elements);
        if (saved.id < producers.size() && producers[saved.id] != nullptr)
            weight = producers[saved.id]->weight;
        if (weight)
            graph.nodes.push_back({.op = Op::constant, .outputs = {saved.id}, .weight = std::move(weight)});
    }
    return image;
}

}  // namespace backplane::cpu
