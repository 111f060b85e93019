#include "runtime/region_driver.hpp"

#include <backplane/graph/operations.hpp>

#include "runtime/plan.hpp"

namespace backplane::core {
namespace {

class HostProvider final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return std::string(host_id); }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }
    [[nodiscard]] Support supports(const Graph& /*graph*/, const Node& node,
                                   const CompilationOptions& /*options*/) const override {
        return is_control_flow(node.op) ? Support::native() : Support::no("it only drives control flow");
    }
    [[nodiscard]] GroupSupport supports_group(const Graph& /*subgraph*/,
                                              const CompilationOptions& /*options*/) const override {
        return {1, {}};
    }
    std::unique_ptr<CustomKernel> compile(const Graph& /*subgraph*/, const CompilationOptions& /*options*/,
                                          const Services& /*services*/) override {
        fail(ErrorCode::internal, "the host compiles nothing itself");
    }
};

DeviceBuffer range_of(DeviceBuffer buffer, std::uint64_t offset, std::uint64_t size) {
    buffer.offset += offset;
    buffer.size = size;
    buffer.alignment = std::uint64_t{1} << std::countr_zero(buffer.alignment | offset);
    return buffer;
}

/// One caller's plans and buffers for one set of shapes.
struct Driving final : KernelState {
    Workspace workspace;
    std::deque<Plan> plans;  ///< By region.
    std::vector<UserTensor> allocations;
    /// By operand and by result of the node. Those that an execution brings are set by each.
    std::vector<DeviceBuffer> operands;
    std::vector<DeviceBuffer> results;

    // For a loop. Iterations write to each list of outputs in turn, and read their state from the other.
    std::int64_t trips = 0;
    std::int64_t number = 0;
    std::uint8_t goes_on = 0;
    std::vector<DeviceBuffer> inputs;
    std::array<std::vector<DeviceBuffer>, 2> outputs;
};

class RegionDriver final : public CustomKernel {
public:
    RegionDriver(const Graph& subgraph, std::vector<std::shared_ptr<const Program>> regions,
                 std::shared_ptr<const Device> home, CompileTerms::Mode mode)
        : subgraph_(subgraph),
          node_(subgraph_.nodes.back()),
          symbols_(symbols_of(subgraph)),
          regions_(std::move(regions)),
          home_(std::move(home)),
          mode_(mode) {
        subgraph_.nodes.back().regions.clear();
    }

    void warm_up(std::span<const std::int64_t> symbols, const Services& services) override {
        for (const auto& region : regions_)
            resolve(region, bind_symbols(symbols_, symbols), {CompileTerms::Mode::warm_up, services, {}});
    }

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t> values,
                                         const Services& services) override {
        const SymbolValues symbols = bind_symbols(symbols_, values);
        auto state = std::make_unique<Driving>();
        const auto allocate = [&](const TensorType& type) {
            return state->allocations
                .emplace_back(allocate_tensor(home_, type.element, evaluate(type.shape, symbols),
                                              regions_.front()->payer))
                .buffer;
        };
        const std::vector<const Node*> producers = producers_of(subgraph_);
        for (const ValueId operand : node_.inputs) {
            DeviceBuffer& buffer = state->operands.emplace_back();
            if (producers[operand] == nullptr) continue;
            const auto elements = producers[operand]->weight->bytes();
            buffer = allocate(subgraph_.type(operand));
            copy_buffer(nullptr, host_buffer(elements.data(), elements.size()), place(), buffer, nullptr);
        }
        for (const ValueId result : node_.outputs) {
            const bool is_read = std::ranges::count(subgraph_.outputs, result) != 0;
            state->results.push_back(is_read ? DeviceBuffer{} : allocate(subgraph_.type(result)));
        }
        for (const auto& region : regions_)
            add_plan(*state, resolve(region, symbols, {mode_, services, {}}), services);
        if (node_.op == Op::branch) return state;

        state->trips = evaluate(node_.dims("trips").front(), symbols);
        for (std::vector<DeviceBuffer>& outputs : state->outputs) {
            outputs.push_back(host_buffer(&state->goes_on, 1));
            std::ranges::transform(std::span(regions_.front()->output_types).subspan(1),
                                   std::back_inserter(outputs), allocate);
        }
        return state;
    }

    void execute(const Execution& execution) override {
        if (execution.stream != nullptr) execution.stream->synchronize();
        auto& state = static_cast<Driving&>(*execution.state);
        take(subgraph_.inputs, execution.inputs, node_.inputs, state.operands);
        take(subgraph_.outputs, execution.outputs, node_.outputs, state.results);
        copy_buffer(place(), state.operands.front(), nullptr, host_buffer(&state.goes_on, 1), nullptr);
        if (node_.op == Op::loop) return iterate(state, execution.services);
        state.plans[state.goes_on != 0 ? 0 : 1].run(std::span(state.operands).subspan(1), state.results,
                                                    execution.services);
    }

private:
    [[nodiscard]] Place place() const { return place_of(home_.get()); }

    /// Copies the buffers of `given` values to where `wanted` names the same.
    static void take(std::span<const ValueId> given, std::span<const DeviceBuffer> from,
                     std::span<const ValueId> wanted, std::span<DeviceBuffer> to) {
        for (std::size_t index = 0; index < wanted.size(); ++index) {
            const auto found = std::ranges::find(given, wanted[index]);
            if (found != given.end()) to[index] = from[found - given.begin()];
        }
    }

    void add_plan(Driving& state, Resolution resolution, const Services& services) const {
        const Graph& graph = resolution.program->graph;
        if (const Dim* broken = broken_requirement(graph.requirements, resolution.symbols))
            fail(ErrorCode::invalid_argument, "the shapes do not fit together: ", *broken,
                 " must not be negative");
        BindingLayout layout{std::vector(graph.inputs.size(), place()),
                             std::vector(graph.outputs.size(), place()),
                             std::vector<bool>(graph.outputs.size())};
        if (node_.op == Op::loop) layout.inputs.front() = layout.outputs.front() = nullptr;
        state.plans.emplace_back(std::move(resolution), state.workspace, services).arrange(layout);
    }

    void iterate(Driving& state, const Services& services) const {
        const auto carried = static_cast<std::size_t>(node_.integer("carried"));
        state.inputs = state.operands;
        state.inputs.front() = host_buffer(&state.number, sizeof(state.number));
        for (state.number = 0; state.goes_on != 0 && state.number < state.trips; ++state.number) {
            services.cancellation.throw_if_requested();
            const std::vector<DeviceBuffer>& outputs = state.outputs.at(state.number % 2);
            state.plans.front().run(state.inputs, outputs, services);
            std::copy_n(outputs.begin() + 1, carried, state.inputs.begin() + 1);
            for (std::size_t index = carried; index < state.results.size(); ++index) {
                const DeviceBuffer& row = outputs[index + 1];
                copy_buffer(place(), row, place(),
                            range_of(state.results[index], state.number * row.size, row.size), nullptr);
            }
        }
        for (std::size_t index = 0; index < carried; ++index)
            copy_buffer(place(), state.inputs[index + 1], place(), state.results[index], nullptr);
        for (std::size_t index = carried; index < state.results.size(); ++index) {
            const std::uint64_t written = state.number * state.outputs.front()[index + 1].size;
            fill_with_zeros(range_of(state.results[index], written, state.results[index].size - written));
        }
    }

    void fill_with_zeros(const DeviceBuffer& buffer) const {
        if (place() == nullptr) {
            std::fill_n(host_address(buffer), buffer.size, std::byte{0});
            return;
        }
        const std::vector<std::byte> zeros(buffer.size);
        copy_buffer(nullptr, host_buffer(zeros.data(), zeros.size()), place(), buffer, nullptr);
    }

    Graph subgraph_;
    const Node& node_;
    std::vector<std::string> symbols_;
    std::vector<std::shared_ptr<const Program>> regions_;
    std::shared_ptr<const Device> home_;
    CompileTerms::Mode mode_;
};

}  // namespace

std::shared_ptr<Device> make_host_device() {
    HardwareDevice details;
    details.id = host_id;
    return std::make_shared<Device>(std::move(details), std::make_shared<HostProvider>());
}

std::unique_ptr<CustomKernel> make_region_driver(const Graph& subgraph,
                                                 std::vector<std::shared_ptr<const Program>> regions,
                                                 std::shared_ptr<const Device> home,
                                                 CompileTerms::Mode mode) {
    return std::make_unique<RegionDriver>(subgraph, std::move(regions), std::move(home), mode);
}

}  // namespace backplane::core
