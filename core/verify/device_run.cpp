#include "verify/device_run.hpp"

namespace backplane::core {
namespace {

/// The buffers of one execution.
class Buffers {
public:
    explicit Buffers(DeviceMemory& memory) : memory_(memory) {}
    Buffers(const Buffers&) = delete;
    Buffers& operator=(const Buffers&) = delete;
    ~Buffers() {
        for (const DeviceBuffer& buffer : owned_) memory_.free(buffer);
    }

    void adopt(const DeviceBuffer& buffer) { owned_.push_back(buffer); }

    DeviceBuffer allocate(std::uint64_t size) {
        constexpr std::uint64_t alignment = 256;
        DeviceBuffer buffer = memory_.allocate(size, alignment);
        adopt(buffer);
        buffer.size = size;
        return buffer;
    }

    DeviceBuffer upload(std::span<const std::byte> bytes) {
        const DeviceBuffer buffer = allocate(bytes.size());
        if (!bytes.empty()) memory_.copy_to_device(bytes, buffer, nullptr);
        return buffer;
    }

private:
    DeviceMemory& memory_;
    std::vector<DeviceBuffer> owned_;
};

}  // namespace

HostTensors download(const Suspect& device, std::span<const DeviceBuffer> buffers, const Graph& graph,
                     std::span<const ValueId> values, const SymbolValues& symbols) {
    HostTensors tensors;
    tensors.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
        const TensorType& type = graph.type(values[i]);
        std::vector<std::byte> bytes(evaluate(type.byte_size(), symbols));
        DeviceBuffer buffer = buffers[i];
        buffer.size = bytes.size();
        if (buffer.space == BP_MEMORY_HOST) {
            std::copy_n(host_address(buffer), bytes.size(), bytes.begin());
        } else if (!bytes.empty()) {
            device.provider.memory().copy_from_device(buffer, bytes, nullptr);
        }
        tensors.push_back({type.element, evaluate(type.shape, symbols), make_weight(std::move(bytes))});
    }
    return tensors;
}

Integers symbol_arguments(const Graph& subgraph, const SymbolValues& symbols) {
    Integers values;
    for (const std::string& name : symbols_of(subgraph)) values.push_back(symbols.at(name));
    return values;
}

std::unique_ptr<CustomKernel> compile_on(const Suspect& device, const Graph& subgraph,
                                         const Services& services) {
    const auto is_native = [](const Support& answer) { return answer.kind == Support::Kind::native; };
    const auto size =
        std::ranges::count_if(subgraph.nodes, [](const Node& node) { return node.op != Op::constant; });
    if (!std::ranges::all_of(device.provider.supports_each(subgraph, device.options), is_native) ||
        std::cmp_less(device.provider.supports_group(subgraph, device.options).most_nodes, size)) {
        return nullptr;
    }
    return device.provider.compile(subgraph, device.options, services);
}

HostTensors run_on(const Suspect& device, CustomKernel& kernel, const Graph& subgraph,
                   const HostTensors& inputs, const SymbolValues& symbols, const Services& services) {
    const Integers arguments = symbol_arguments(subgraph, symbols);
    const bool kernel_allocates = device.details.capability.allocates_outputs;

    Buffers buffers(device.provider.memory());
    std::vector<DeviceBuffer> given;
    given.reserve(inputs.size());
    for (const HostTensor& input : inputs) given.push_back(buffers.upload(input.elements->bytes()));
    std::vector<DeviceBuffer> results;
    results.reserve(subgraph.outputs.size());
    for (const ValueId output : subgraph.outputs) {
        const auto size = static_cast<std::uint64_t>(evaluate(subgraph.type(output).byte_size(), symbols));
        // Bytes that read as NaN, so that an element which the kernel skips cannot be right by chance.
        results.push_back(kernel_allocates ? DeviceBuffer{.size = size}
                                           : buffers.upload(std::vector(size, std::byte{0xff})));
    }
    const std::unique_ptr<KernelState> state = kernel.prepare(arguments, services);
    const std::uint64_t scratch_bytes = state ? state->scratch_bytes : 0;
    kernel.execute({.symbols = arguments,
                    .inputs = given,
                    .outputs = results,
                    .scratch = scratch_bytes > 0 ? buffers.allocate(scratch_bytes) : DeviceBuffer{},
                    .state = state.get(),
                    .services = services});
    if (kernel_allocates) {
        for (const DeviceBuffer& result : results) buffers.adopt(result);
    }
    return download(device, results, subgraph, subgraph.outputs, symbols);
}

}  // namespace backplane::core
