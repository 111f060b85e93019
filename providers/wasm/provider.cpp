#include "wasm/provider.hpp"

#include <llvm/Config/llvm-config.h>

#include "cpu_runtime/kernel.hpp"
#include "cpu_runtime/support.hpp"
#include "wasm/sandbox.hpp"
#include "wasm/standalone.hpp"
#include "wasm/toolchain.hpp"

namespace backplane::wasm {
namespace {

using cpu_runtime::KernelImage;

/// Every engine that has SIMD runs the first. Wasmtime runs both.
constexpr std::string_view portable_set = "simd128";
constexpr std::string_view devices_set = "relaxed";

HardwareCapability capability_of(std::string_view instruction_set) {
    HardwareCapability capability{.vendor = "Bytecode Alliance",
                                  .model = "WebAssembly in Wasmtime",
                                  .architecture = "wasm32",
                                  .memory_bytes = most_pages * page_bytes,
                                  .features = {std::string(instruction_set)}};
    cpu_runtime::add_abilities(capability);
    return capability;
}

/// What the device and the targets have in common.
class Generator : public CustomHardwareProvider {
public:
    explicit Generator(std::string_view architecture)
        : instruction_set_(instruction_set_named(architecture)) {}

    [[nodiscard]] std::string name() const override { return "wasm"; }
    [[nodiscard]] HardwareCapability capability() const override {
        return capability_of(instruction_set_.name);
    }
    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override {
        return cpu_runtime::support_for(graph, node, options);
    }
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        return kernel_of(wasm::compile_image(subgraph, instruction_set_, options, services), subgraph,
                         services);
    }

private:
    virtual std::unique_ptr<CustomKernel> kernel_of(KernelImage image, const Graph& subgraph,
                                                    const Services& services) = 0;

    cpu_runtime::InstructionSet instruction_set_;
};

class WasmProvider final : public Generator {
public:
    WasmProvider() : Generator(devices_set) {}

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& /*options*/,
                                              const Services& services) override {
        return kernel_of(cpu_runtime::deserialize_image(bytes, subgraph), subgraph, services);
    }
    DeviceMemory& memory() override { return memory_; }
    HardwareProfiler* profiler() override { return &profiler_; }

private:
    std::unique_ptr<CustomKernel> kernel_of(KernelImage image, const Graph& /*subgraph*/,
                                            const Services& services) override {
        return std::make_unique<cpu_runtime::CpuKernel>(
            concatenate("wasm", kernels_made_++), std::move(image),
            std::bind_front(load_into_sandbox, std::cref(engine_), std::ref(memory_)), memory_, profiler_,
            services);
    }

    Engine engine_;
    LinearMemory memory_{engine_};
    HostTimerProfiler profiler_;
    std::atomic<std::uint64_t> kernels_made_ = 0;
};

class ExportableKernel final : public cpu_runtime::ImageForFile {
public:
    ExportableKernel(KernelImage compiled, const Graph& subgraph)
        : ImageForFile("wasm", std::move(compiled)),
          outline_{subgraph.values, {}, subgraph.inputs, subgraph.outputs, {}},
          symbols_(symbols_of(subgraph)) {}

    [[nodiscard]] ExportedFiles export_files() const override {
        return standalone_files(image(), outline_, symbols_);
    }

private:
    Graph outline_;
    std::vector<std::string> symbols_;
};

class WasmCompiler final : public Generator {
public:
    using Generator::Generator;

    DeviceMemory& memory() override { return memory_; }

private:
    std::unique_ptr<CustomKernel> kernel_of(KernelImage image, const Graph& subgraph,
                                            const Services& /*services*/) override {
        return std::make_unique<ExportableKernel>(std::move(image), subgraph);
    }

    AbsentMemory memory_;
};

}  // namespace

std::vector<HardwareDevice> WasmDiscovery::discover_devices() {
    std::ignore = Wasmtime();
    HardwareDevice device;
    device.type = DeviceType::cpu;
    device.realization = Realization::software;
    device.capability = capability_of(devices_set);
    device.name = device.capability.model;
    device.vendor = device.capability.vendor;
    device.compiler_version = "LLVM " LLVM_VERSION_STRING;
    return {device};
}

std::unique_ptr<CustomHardwareProvider> WasmDiscovery::create_provider(std::uint32_t index) {
    if (index != 0) fail(ErrorCode::not_found, "there is no device with index ", index);
    return std::make_unique<WasmProvider>();
}

std::unique_ptr<CustomHardwareProvider> WasmDiscovery::create_compiler(std::string_view architecture) {
    return std::make_unique<WasmCompiler>(architecture.empty() ? portable_set : architecture);
}

std::vector<Lookup> WasmDiscovery::diagnose() {
    return {look_for(Wasmtime::wanted())};
}

}  // namespace backplane::wasm
