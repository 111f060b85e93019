#include "cpu/provider.hpp"

#include "cpu/jit.hpp"
#include "cpu_runtime/kernel.hpp"
#include "cpu_runtime/support.hpp"

namespace backplane::cpu {
namespace {

using cpu_runtime::CpuKernel;

constexpr std::string_view isa_key = "isa";

/// The processor, with what this provider can do on it.
HardwareDevice describe_device() {
    HardwareDevice device = describe_processor();
    cpu_runtime::add_abilities(device.capability);
    std::vector<std::string>& options = device.capability.options;
    options.emplace(options.begin(), isa_key);
    options.insert(options.end(), {"precision=bf16", "precision=fp16", "precision=int8"});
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
        return std::make_unique<cpu_runtime::ImageForFile>(
            "cpu", compile_image(subgraph, target_, options, services));
    }

private:
    InstructionSet target_;
};

}  // namespace

HardwareCapability CpuProvider::capability() const {
    return describe_device().capability;
}

Support CpuProvider::supports(const Graph& graph, const Node& node, const CompilationOptions& options) const {
    return cpu_runtime::support_for(graph, node, options);
}

std::unique_ptr<CustomKernel> CpuProvider::compile(const Graph& subgraph, const CompilationOptions& options,
                                                   const Services& services) {
    const auto isa = options.provider_options.find(isa_key);
    const InstructionSet& instruction_set =
        isa == options.provider_options.end() ? *instruction_set_ : find_instruction_set(isa->second);
    return std::make_unique<CpuKernel>(concatenate("cpu", kernels_compiled_++),
                                       compile_image(subgraph, instruction_set, options, services),
                                       load_native_code, memory(), profiler_, services);
}

std::unique_ptr<CustomKernel> CpuProvider::deserialize(std::span<const std::byte> bytes,
                                                       const Graph& subgraph,
                                                       const CompilationOptions& /*options*/,
                                                       const Services& services) {
    cpu_runtime::KernelImage image = cpu_runtime::deserialize_image(bytes, subgraph);
    expect_processor_has(image.needs);
    return std::make_unique<CpuKernel>(concatenate("cpu", kernels_compiled_++), std::move(image),
                                       load_native_code, memory(), profiler_, services);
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
