#include "tpu/provider.hpp"

#include "common/kernel_for_file.hpp"
#include "tpu/description.hpp"
#include "tpu/kernel.hpp"
#include "tpu/library.hpp"

namespace backplane::tpu {
namespace {

std::unique_ptr<CustomKernel> emitted(const std::string& name, const Program& program) {
    return std::make_unique<KernelForFile>(program.describe(name, nullptr), std::vector<std::byte>());
}

}  // namespace

Support Lowerer::supports(const Graph& graph, const Node& node, const CompilationOptions& /*options*/) const {
    std::string reason = stablehlo::why_not(graph, node, capability_.data_types);
    if (reason.empty()) return Support::native();
    return node.op == Op::other ? Support::decompose() : Support::no(std::move(reason));
}

std::vector<std::string> Lowerer::open_symbols(const Graph& subgraph,
                                               const CompilationOptions& options) const {
    const std::optional<std::string> batch = batch_symbol_of(subgraph, Options(options));
    return batch ? std::vector{*batch} : std::vector<std::string>();
}

Program Lowerer::lower(const Graph& subgraph, const CompilationOptions& options) const {
    Program program(subgraph, options);
    if (program.lacks_batch)
        host_.log(
            LogLevel::warning,
            "one replica runs all of a kernel, since no input of it has the batch as a symbolic first axis");
    const auto is_named = [](const stablehlo::Parameter& parameter) {
        return parameter.sharded_axis.has_value();
    };
    if (program.options.partitions > 1 && !program.options.auto_spmd &&
        std::ranges::none_of(program.module.parameters, is_named))
        host_.log(LogLevel::warning,
                  "each partition runs all of a kernel, since the option shard names none of its inputs and "
                  "weights");
    return program;
}

TpuCompiler::TpuCompiler(Host host, std::string topology)
    : Lowerer(host, capability_of(true)), topology_(std::move(topology)) {}

std::unique_ptr<CustomKernel> TpuCompiler::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& /*services*/) {
    Program program = lower(subgraph, options);
    if (program.options.only_emits) return emitted(next_kernel_name(), program);
    const Api& api = open_library(true);
    Owned<PJRT_TopologyDescription> topology;
    try {
        topology = api.own(BACKPLANE_PJRT(api, TopologyDescription_Create, .topology_name = topology_.data(),
                                          .topology_name_size = topology_.size())
                               .topology);
    } catch (const Error& error) {
        fail(ErrorCode::invalid_argument, "the PJRT library has no topology '", topology_,
             "': ", error.what());
    }
    const auto found =
        BACKPLANE_PJRT(api, TopologyDescription_GetDeviceDescriptions, .topology = topology.get());
    const std::span descriptions(found.descriptions, found.num_descriptions);
    Integers ids;
    for (PJRT_DeviceDescription* description : descriptions) ids.push_back(id_of(api, description));
    program.choose_devices(ids, 0);
    const Executable executable =
        Executable::compile_for(api, topology.get(), program.module.text, program.compile_options);
    return std::make_unique<KernelForFile>(program.describe(next_kernel_name(), &executable),
                                           program.save(executable, kind_of(api, descriptions.front())));
}

TpuProvider::TpuProvider(Host host, std::shared_ptr<Client> client, const HardwareDevice& device)
    : DeviceProvider(host, device.capability), client_(std::move(client)), index_(device.index) {}

template <typename Work>
auto TpuProvider::timed(const std::string& name, const Work& work) {
    const KernelStep step{.name = name};
    const auto timer = backend().profiler.time(step, OperationKind::compile);
    return work();
}

Program TpuProvider::lower_here(const std::string& kernel, const Graph& subgraph,
                                const CompilationOptions& options) {
    client_->expect_not_lost();
    Program program = timed(kernel + ".lower", [&] { return lower(subgraph, options); });
    Integers ids;
    for (PJRT_Device* device : client_->devices())
        ids.push_back(id_of(client_->api, client_->description_of(device)));
    program.choose_devices(ids, index_);
    return program;
}

std::unique_ptr<CustomKernel> TpuProvider::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    const std::string kernel = next_kernel_name();
    Program program = lower_here(kernel, subgraph, options);
    if (program.options.only_emits) return emitted(kernel, program);
    services.cancellation.throw_if_requested();
    Executable executable = timed(kernel + ".compile", [&] {
        return Executable::compile(*client_, program.module.text, program.compile_options);
    });
    return timed(kernel + ".load", [&] {
        return std::make_unique<TpuKernel>(kernel, backend(), std::move(program), std::move(executable),
                                           services);
    });
}

std::unique_ptr<CustomKernel> TpuProvider::deserialize(std::span<const std::byte> bytes,
                                                       const Graph& subgraph,
                                                       const CompilationOptions& options,
                                                       const Services& services) {
    const std::string kernel = next_kernel_name();
    Program program = lower_here(kernel, subgraph, options);
    return timed(kernel + ".load", [&] {
        Executable executable = Executable::load(*client_, program.restore(bytes, backend().kind));
        return std::make_unique<TpuKernel>(kernel, backend(), std::move(program), std::move(executable),
                                           services);
    });
}

}  // namespace backplane::tpu
