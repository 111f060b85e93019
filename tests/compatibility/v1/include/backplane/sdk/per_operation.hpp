#pragma once

#include <list>

#include <backplane/sdk/per_operation_runner.hpp>

namespace backplane {

/// A provider for a device that has a kernel for each operation, and no compiler. Derive from it and `add`
/// the kernels; override `memory` and `create_stream` if the device has its own.
///
/// `reshape` and `broadcast` come with every type that some kernel takes. Unless kernels are added for them,
/// a reshape moves nothing, and a broadcast is a series of `DeviceMemory::copy_between`.
class PerOperationProvider : public CustomHardwareProvider {
public:
    /// The operations and data types of `capability` are worked out from the kernels.
    explicit PerOperationProvider(std::string name, HardwareCapability capability = {})
        : name_(std::move(name)), capability_(std::move(capability)) {
        if (capability_.allocates_outputs)
            fail(ErrorCode::invalid_argument, "a PerOperationProvider cannot allocate its outputs");
    }

    /// Call it in the constructor. Of several kernels for an operation, a node gets the first that fits.
    void add(OperationKernel kernel) {
        const Op op = parse_op(kernel.operation);
        if (op == Op::constant || is_control_flow(op) || (op == Op::other && !is_custom(kernel.operation))) {
            fail(ErrorCode::invalid_argument, "'", kernel.operation,
                 "' cannot have a kernel. Name a primitive or ",
                 "a composite, such as 'add', or a custom operator with its domain");
        }
        if (kernel.types.empty() || !kernel.run)
            fail(ErrorCode::invalid_argument, "the kernel for ", kernel.operation,
                 " needs types and a function");
        for (const DataType type : kernel.types) insert_once(capability_.data_types, type);
        for (const char* name : {"reshape", "broadcast", kernel.operation.c_str()})
            insert_once(capability_.operations, std::string(name));
        kernels_.push_back(std::move(kernel));
    }

    [[nodiscard]] std::string name() const override { return name_; }
    [[nodiscard]] HardwareCapability capability() const override { return capability_; }
    HardwareProfiler* profiler() override { return &profiler_; }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions&) const override {
        Support support = choose(graph, node).support;
        // A name without a domain that this version does not know is a composite of a newer host.
        const bool has_pieces = node.op == Op::other ? !is_custom(node.other_name) : is_composite(node.op);
        if (support.kind != Support::Kind::native && has_pieces) support.kind = Support::Kind::decompose;
        return support;
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        std::vector<const OperationKernel*> chosen;
        chosen.reserve(subgraph.nodes.size());
        for (const Node& node : subgraph.nodes) {
            const Choice choice = choose(subgraph, node);
            if (choice.support.kind != Support::Kind::native)
                fail(ErrorCode::unsupported, "cannot compile ", name_of(node), ": ", choice.support.reason);
            chosen.push_back(choice.kernel);
        }
        return std::make_unique<detail::per_operation::Runner>(concatenate(name_, '.', compilations_++),
                                                               subgraph, chosen, options, memory(), profiler_,
                                                               services);
    }

private:
    struct Choice {
        Support support;
        const OperationKernel* kernel = nullptr;
    };

    static bool is_custom(std::string_view name) { return name.find('.') != std::string_view::npos; }

    template <typename T>
    static void insert_once(std::vector<T>& items, T item) {
        if (std::ranges::find(items, item) == items.end()) items.push_back(std::move(item));
    }

    /// The operands and results whose types the operation leaves open.
    static std::vector<ValueId> typed_values(const Node& node) {
        if (node.op == Op::compare || node.op == Op::sort) return node.inputs;
        if (node.op == Op::select || node.op == Op::gather || node.op == Op::scatter) return node.outputs;
        std::vector<ValueId> values = node.inputs;
        for (const ValueId output : node.outputs) values.push_back(output);
        return values;
    }

    static Support takes_types(const Graph& graph, const Node& node, const std::vector<DataType>& types) {
        for (const ValueId value : typed_values(node)) {
            const DataType type = graph.type(value).element;
            if (std::ranges::find(types, type) == types.end())
                return Support::no(concatenate("it has no ", name_of(node), " for ", type));
        }
        return Support::native();
    }

    [[nodiscard]] Choice choose(const Graph& graph, const Node& node) const {
        if (node.op == Op::constant) return {Support::native()};
        Support objection = Support::no(concatenate("it has no kernel for ", name_of(node)));
        bool have_types_fit = false;  // A condition's objection says more than one about types.
        for (const OperationKernel& kernel : kernels_) {
            if (kernel.operation != name_of(node)) continue;
            Support answer = takes_types(graph, node, kernel.types);
            const bool types_fit = answer.kind == Support::Kind::native;
            if (types_fit && kernel.condition) answer = kernel.condition(graph, node);
            if (answer.kind == Support::Kind::native) return {answer, &kernel};
            if (!have_types_fit) objection = std::move(answer);
            have_types_fit = have_types_fit || types_fit;
        }
        const bool is_copy = node.op == Op::reshape || node.op == Op::broadcast;
        return {is_copy ? takes_types(graph, node, capability_.data_types) : objection};
    }

    std::string name_;
    HardwareCapability capability_;
    std::list<OperationKernel> kernels_;
    std::atomic<std::uint64_t> compilations_ = 0;
    HostTimerProfiler profiler_;
};

}  // namespace backplane
