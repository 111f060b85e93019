#include "interpreter/reference.hpp"

#include <backplane/graph/operations.hpp>

#include "interpreter/interpreter.hpp"

namespace backplane::core {
namespace {

constexpr std::string_view vendor = "Backplane";
constexpr std::string_view model = "Scalar interpreter";

HardwareCapability reference_capability() {
    HardwareCapability capability;
    capability.vendor = vendor;
    capability.model = model;
    for (const DataTypeInfo& type : data_types) capability.data_types.push_back(type.type);
    for (const OpInfo& op : operations) capability.operations.emplace_back(op.name);
    capability.exact = true;
    capability.deterministic = true;
    return capability;
}

/// The tensors of one execution. Intermediate ones are allocated, and counted, in the device's memory.
class Frame {
public:
    Frame(const Graph& graph, DeviceMemory& memory)
        : graph_(graph), memory_(memory), slots_(graph.values.size()) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() {
        for (ValueId value = 0; value < slots_.size(); ++value) release(value);
    }

    void bind_input(ValueId value, const std::byte* elements) { slots_[value].readable = elements; }
    void bind_output(ValueId value, std::byte* elements) { slots_[value] = {elements, elements, {}}; }

    [[nodiscard]] Operand operand(ValueId value, const SymbolValues& symbols) const {
        return {graph_.type(value).element, evaluate(graph_.shape(value), symbols), slots_[value].readable};
    }

    Result result(ValueId value, const SymbolValues& symbols) {
        const TensorType& type = graph_.type(value);
        Slot& slot = slots_[value];
        if (slot.writable == nullptr) {
            slot.owned = memory_.allocate(evaluate(type.byte_size(), symbols), alignof(std::max_align_t));
            slot.readable = slot.writable = host_address(*slot.owned);
        }
        return {type.element, evaluate(type.shape, symbols), slot.writable};
    }

    void release(ValueId value) noexcept {
        if (const auto owned = std::exchange(slots_[value].owned, std::nullopt)) memory_.free(*owned);
    }

private:
    struct Slot {
        const std::byte* readable = nullptr;
        std::byte* writable = nullptr;
        std::optional<DeviceBuffer> owned;
    };

    const Graph& graph_;
    DeviceMemory& memory_;
    std::vector<Slot> slots_;
};

class ReferenceKernel final : public CustomKernel {
public:
    ReferenceKernel(Graph graph, DeviceMemory& memory)
        : graph_(std::move(graph)),
          memory_(memory),
          symbols_(symbols_of(graph_)),
          last_users_(graph_.values.size(), nullptr) {
        for (const Node& node : graph_.nodes) {
            for (const ValueId value : node.inputs) last_users_.at(value) = &node;
            for (const ValueId value : node.outputs) last_users_.at(value) = &node;
        }
    }

    void execute(const Execution& execution) override {
        const SymbolValues symbols = bind_symbols(symbols_, execution.symbols);
        check_buffers(graph_.inputs, execution.inputs, symbols);
        check_buffers(graph_.outputs, execution.outputs, symbols);
        Frame frame(graph_, memory_);
        for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
            frame.bind_input(graph_.inputs[i], host_address(execution.inputs[i]));
        }
        for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
            frame.bind_output(graph_.outputs[i], host_address(execution.outputs[i]));
        }
        try {
            for (const Node& node : graph_.nodes) run(node, frame, symbols, execution.services.cancellation);
        } catch (const std::bad_alloc&) {
            fail(ErrorCode::out_of_memory, "the reference device ran out of host memory");
        }
    }

    [[nodiscard]] KernelInfo info() const override {
        KernelInfo info;
        for (const Node& node : graph_.nodes) {
            if (node.op == Op::constant) continue;
            KernelStep& step = info.steps.emplace_back();
            step.name = name_of(node);
            step.description = concatenate("interprets ", step.name, " to ", graph_.type(node.output()));
            for (const Origin& origin : node.origins) step.nodes.push_back(origin.name);
        }
        return info;
    }

private:
    void check_buffers(std::span<const ValueId> values, std::span<const DeviceBuffer> buffers,
                       const SymbolValues& symbols) const {
        if (values.size() != buffers.size()) {
            fail(ErrorCode::invalid_argument, "got ", buffers.size(), " buffers for ", values.size(),
                 " tensors");
        }
        for (std::size_t i = 0; i < values.size(); ++i) {
            const TensorType& type = graph_.type(values[i]);
            if (std::cmp_less(buffers[i].size, evaluate(type.byte_size(), symbols))) {
                fail(ErrorCode::invalid_argument, "a buffer of ", buffers[i].size, " bytes cannot hold ",
                     type);
            }
        }
    }

    void run(const Node& node, Frame& frame, const SymbolValues& symbols, Cancellation cancellation) const {
        if (node.op == Op::constant) {
            frame.bind_input(node.output(), node.weight->bytes().data());
            return;
        }
        Evaluation evaluation{node, {}, {}, symbols, cancellation};
        for (const ValueId value : node.inputs) evaluation.operands.push_back(frame.operand(value, symbols));
        for (const ValueId value : node.outputs) evaluation.results.push_back(frame.result(value, symbols));
        interpret(evaluation);
        for (const auto* values : {&node.inputs, &node.outputs}) {
            for (const ValueId value : *values) {
                if (last_users_[value] == &node) frame.release(value);
            }
        }
    }

    const Graph graph_;
    DeviceMemory& memory_;
    std::vector<std::string> symbols_;
    std::vector<const Node*> last_users_;
};

bool has_custom_node(const Node& node) {
    const auto has_one = [](const Graph& region) {
        return std::ranges::any_of(region.nodes, has_custom_node);
    };
    return node.op == Op::other || std::ranges::any_of(node.regions, has_one);
}

class ReferenceProvider final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return std::string(reference_plugin_name); }
    [[nodiscard]] HardwareCapability capability() const override { return reference_capability(); }

    [[nodiscard]] Support supports(const Graph& /*graph*/, const Node& node,
                                   const CompilationOptions& /*options*/) const override {
        if (node.op == Op::other)
            return Support::no(concatenate("'", node.other_name, "' is not a built-in operation"));
        return has_custom_node(node) ? Support::no("its body has a custom operator") : Support::native();
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& /*options*/,
                                          const Services& services) override {
        services.cancellation.throw_if_requested();
        return std::make_unique<ReferenceKernel>(subgraph, memory());
    }
};

class ReferenceDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override {
        HardwareDevice device;
        device.name = model;
        device.vendor = vendor;
        device.type = DeviceType::cpu;
        device.realization = Realization::software;
        device.integrated = true;
        device.capability = reference_capability();
        return {device};
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override {
        if (index != 0) fail(ErrorCode::not_found, "there is no reference device with index ", index);
        return std::make_unique<ReferenceProvider>();
    }
};

}  // namespace

std::unique_ptr<HardwareDiscovery> make_reference_discovery() {
    return std::make_unique<ReferenceDiscovery>();
}

}  // namespace backplane::core
