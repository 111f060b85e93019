#include "tpu/program.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/saved_program.hpp"
#include "common/release.hpp"
#include "tpu/compile_options.hpp"

namespace backplane::tpu {
namespace {

constexpr std::uint64_t format_version = 2;

/// Without its comments.
std::uint64_t digest_of(const stablehlo::Module& module) {
    codegen::ArchiveWriter code;
    for (const auto line : std::views::split(module.text, '\n')) {
        const std::string_view text(line.begin(), line.end());
        if (text.find("//") == std::string_view::npos) code.write_each(std::string(text));
    }
    return codegen::checksum_of(code.bytes);
}

}  // namespace

Program::Program(const Graph& subgraph, const CompilationOptions& given) : options(given) {
    Batch batch(subgraph, options);
    batch_per_core = batch.per_core;
    splits = std::move(batch.splits);
    lacks_batch = options.splits_batch() && batch_per_core == 0;
    if (lacks_batch) options.replicas = 1;
    module = lower(batch.graph, options);
    digest_ = digest_of(module);
    std::set<std::string_view> seen;
    for (const Node& node : subgraph.nodes) {
        for (const Origin& origin : node.origins) {
            if (node.op != Op::constant && seen.insert(origin.name).second) nodes.push_back(origin.name);
        }
    }
}

void Program::choose_devices(const Integers& ids, std::size_t first) {
    if (options.device_ordinal >= 0) first = static_cast<std::size_t>(options.device_ordinal);
    const auto count = static_cast<std::size_t>(options.replicas * options.partitions);
    if (first + count > ids.size())
        fail(ErrorCode::invalid_argument, "the options need ", count, " of the devices from number ", first,
             " on, but there are ", ids.size(), " in all");
    const std::span chosen = std::span(ids).subspan(first, count);
    devices.assign(chosen.begin(), chosen.end());
    compile_options = encode_compile_options(options, devices);
}

std::vector<std::byte> Program::save(const Executable& executable, const std::string& device_kind) const {
    codegen::ArchiveWriter archive;
    archive.write_each(format_version, this_release(), device_kind, digest_, devices, executable.serialize());
    return codegen::seal(std::move(archive));
}

std::string Program::restore(std::span<const std::byte> bytes, const std::string& device_kind) const {
    codegen::ArchiveReader archive = codegen::unseal(bytes, format_version);
    expect_this_release(archive.read<std::string>());
    if (archive.read<std::string>() != device_kind)
        fail(ErrorCode::unavailable, "this device is a ", device_kind);
    if (archive.read<std::uint64_t>() != digest_)
        fail(ErrorCode::unsupported, "the kernel is of another lowering");
    if (archive.read<Integers>() != devices)
        fail(ErrorCode::unsupported, "the kernel is for other devices of this kind");
    auto executable = archive.read<std::string>();
    archive.expect_end();
    return executable;
}

KernelInfo Program::describe(const std::string& name, const Executable* executable) const {
    KernelStep step{.name = name + ".run", .description = "XLA executable", .nodes = nodes};
    if (batch_per_core != 0) {
        step.description += fmt::format(", {} x {} of the batch at a time", options.replicas, batch_per_core);
    } else if (lacks_batch) {
        step.description += ", on one replica since no batch is symbolic";
    }
    if (options.partitions > 1) {
        const auto is_named = [](const stablehlo::Parameter& parameter) {
            return parameter.sharded_axis.has_value();
        };
        step.description +=
            fmt::format(", {} partitions, {} of {} tensors sharded by name", options.partitions,
                        std::ranges::count_if(module.parameters, is_named), module.parameters.size());
    }
    KernelInfo info{.name = name, .optimization_level = options.level};
    if (executable != nullptr) step.resources = executable->memory();
    if (!step.resources.empty()) {
        const auto& bytes = step.resources;
        info.estimated_memory_bytes = bytes.at("argument_bytes") + bytes.at("output_bytes") +
                                      bytes.at("temporary_bytes") - bytes.at("aliased_bytes");
    }
    info.steps = {std::move(step)};
    if (options.names_nodes) {
        info.source = module.text;
        if (!compile_options.empty())
            info.source += fmt::format("// xla.CompileOptionsProto: {:02x}\n",
                                       fmt::join(std::as_bytes(std::span(compile_options)), ""));
    }
    return info;
}

}  // namespace backplane::tpu
