#include "cpu/provider.hpp"

#include <backplane/graph/operations.hpp>

#include "codegen/cpu/tiling.hpp"
#include "cpu/kernel.hpp"
#include "cpu/options.hpp"

namespace backplane::cpu {
namespace {

/// The processor, with what this provider can do on it.
HardwareDevice describe_device() {
    HardwareDevice device = describe_processor();
    HardwareCapability& capability = device.capability;
    for (const DataTypeInfo& type : data_types) capability.data_types.push_back(type.type);
    for (const OpInfo& op : operations) {
        if (is_primitive(op.op) || op.op == Op::convolution) capability.operations.emplace_back(op.name);
    }
    capability.exact = true;
    capability.deterministic = true;
    capability.options = option_names();
    capability.largest_baked_weight_bytes = sizeof(double);  // A single number becomes part of the code.
    capability.layouts = {"row-major"};
    capability.precision_losses = {"exp, tanh and erf in f32 have a relative error of up to 5e-7",
                                   "Winograd's convolution rounds about three times as much, and spreads NaN "
                                   "and infinities to nearby outputs"};
    return device;
}

/// For an instruction set that this processor need not have.
class CpuCompiler final : public CpuProvider {
public:
    explicit CpuCompiler(std::string_view architecture) : target_(portable_instruction_set(architecture)) {}

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        if (options.provider_options.contains(isa_key))
            fail(ErrorCode::invalid_argument,
                 "the target says the instruction set, so leave out the option 'isa'");
        return std::make_unique<KernelForFile>(compile_image(subgraph, target_, options, services));
    }

private:
    InstructionSet target_;
};

}  // namespace

HardwareCapability CpuProvider::capability() const {
    return describe_device().capability;
}

Support CpuProvider::supports(const Graph& graph, const Node& node, const CompilationOptions& options) const {
    for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
            const DataType type = graph.type(value).element;
            if (find_data_type(type) == nullptr) return Support::no(concatenate("it has no code for ", type));
        }
    }
    if (is_primitive(node.op)) return Support::native();
    if (is_control_flow(node.op)) return Support::no("it leaves control flow to the host");
    const codegen::cpu::Tuning tuning{{}, options.optimization_level};
    // The pieces of other composites fuse with each other and with their neighbours.
    const bool tiled = node.op == Op::convolution && codegen::cpu::is_tiled_convolution(graph, node, tuning);
    return tiled ? Support::native() : Support::decompose();
}

std::unique_ptr<CustomKernel> CpuProvider::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    const auto isa = options.provider_options.find(isa_key);
    const InstructionSet& instruction_set =
        isa == options.provider_options.end() ? *instruction_set_ : find_instruction_set(isa->second);
    return std::make_unique<CpuKernel>(concatenate("cpu", kernels_compiled_++),
                                       compile_image(subgraph, instruction_set, options, services), memory(),
                                       profiler_, services);
}

std::unique_ptr<CustomKernel> CpuProvider::deserialize(std::span<const std::byte> bytes,
                                                       const Graph& subgraph,
                                                       const CompilationOptions& /*options*/,
                                                       const Services& services) {
    KernelImage image = deserialize_image(bytes, subgraph);
    expect_processor_has(image.needs);
    return std::make_unique<CpuKernel>(concatenate("cpu", kernels_compiled_++), std::move(image), memory(),
                                       profiler_, services);
}

Settings CpuProvider::settings() const {
    return {{std::string(isa_key), instruction_set_.load()->name}};
}

void CpuProvider::set_setting(std::string_view key, std::string_view value) {
    if (key != isa_key) CustomHardwareProvider::set_setting(key, value);
    instruction_set_ = &find_instruction_set(value);
}

std::vector<HardwareDevice> CpuDiscovery::discover_devices() {
    return {describe_device()};
}

std::unique_ptr<CustomHardwareProvider> CpuDiscovery::create_provider(std::uint32_t index) {
    if (index != 0) fail(ErrorCode::not_found, "there is no device with index ", index);
    return std::make_unique<CpuProvider>();
}

std::unique_ptr<CustomHardwareProvider> CpuDiscovery::create_compiler(std::string_view architecture) {
    return std::make_unique<CpuCompiler>(architecture);
}

}  // namespace backplane::cpu
