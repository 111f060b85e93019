#include "cpu_runtime/kernel.hpp"

#include <backplane/sdk/arena.hpp>
#include <backplane/sdk/traffic.hpp>

#include "codegen/step_profile.hpp"

namespace backplane::cpu_runtime {
namespace {

using Clock = std::chrono::steady_clock;
using codegen::Operand;
using codegen::Phase;
using codegen::cpu::Program;
using codegen::cpu::Step;

constexpr std::uint64_t tensor_alignment = 128;

/// Where an operand is during an execution.
struct Place {
    enum class Base : std::uint8_t { fixed, scratch, input, output };

    Base base = Base::fixed;
    std::uint64_t number = 0;  ///< An offset into the scratch memory, or which input or output it is.
    void* fixed_address = nullptr;

    [[nodiscard]] void* address(const Execution& execution) const {
        switch (base) {
            case Base::scratch: return host_address(execution.scratch) + number;
            case Base::input: return host_address(execution.inputs[number]);
            case Base::output: return host_address(execution.outputs[number]);
            default: return fixed_address;
        }
    }
};

struct Plan final : KernelState {
    Plan(std::vector<SizedStep> sized, std::size_t threads)
        : steps(std::move(sized)), runner(steps, threads) {}

    SymbolValues symbols;
    std::optional<FixedTensors> for_these_sizes;
    std::vector<SizedStep> steps;
    StepRunner runner;
    std::vector<std::vector<Place>> places;    ///< By step and operand.
    std::vector<std::uint64_t> local_offsets;  ///< By step, into the scratch memory.
    std::vector<void*> buffers;                ///< The current step's.
    std::vector<OperationProfile> profiles;    ///< By step, once a run has been profiled.
    std::vector<Clock::time_point> times;      ///< Likewise: when each began, and when the last ended.
};

/// Fits the tensors between steps, and the steps' working memory, into the scratch memory.
void place_operands(Plan& plan, const Graph& graph, const FixedTensors& fixed, const SymbolValues& symbols) {
    std::map<ValueId, Place> boundary;
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) boundary[graph.inputs[i]] = {Place::Base::input, i};
    for (std::size_t i = 0; i < graph.outputs.size(); ++i)
        boundary[graph.outputs[i]] = {Place::Base::output, i};

    // Until the arena is planned, places in the scratch memory hold the numbers of their lifetimes.
    std::vector<Lifetime> lifetimes;
    std::map<ValueId, std::size_t> lifetime_of;
    for (std::size_t now = 0; now < plan.steps.size(); ++now) {
        const SizedStep& step = plan.steps[now];
        plan.local_offsets.push_back(lifetimes.size());
        lifetimes.push_back({step.local_bytes * step.threads, now, now});
        std::vector<Place>& places = plan.places.emplace_back();
        for (const Operand& operand : step.step->operands) {
            Place& place = places.emplace_back(Place{Place::Base::fixed, 0, fixed.find(operand)});
            if (operand.kind != Operand::Kind::tensor || place.fixed_address != nullptr) continue;
            if (const auto found = boundary.find(operand.value); found != boundary.end()) {
                place = found->second;
                continue;
            }
            const auto [entry, is_new] = lifetime_of.emplace(operand.value, lifetimes.size());
            if (is_new)
                lifetimes.push_back(
                    {static_cast<std::uint64_t>(evaluate(graph.type(operand.value).byte_size(), symbols)),
                     now, now});
            lifetimes[entry->second].last = now;
            place = {Place::Base::scratch, entry->second};
        }
        plan.buffers.resize(std::max(plan.buffers.size(), places.size()));
    }

    const ArenaPlan arena = plan_arena(lifetimes, tensor_alignment);
    plan.scratch_bytes = arena.size;
    for (std::uint64_t& offset : plan.local_offsets) offset = arena.offsets[offset];
    for (std::vector<Place>& places : plan.places) {
        for (Place& place : places) {
            if (place.base == Place::Base::scratch) place.number = arena.offsets[place.number];
        }
    }
}

std::vector<KernelStep> describe_steps(const std::string& kernel, const Program& program) {
    std::vector<KernelStep> steps;
    for (const Step& step : program.steps) {
        if (step.phase != Phase::run) continue;
        KernelStep& described = steps.emplace_back();
        described.name = concatenate(kernel, '.', steps.size() - 1);
        described.description = concatenate(step.description, " (function ", step.function, ')');
        for (const Origin& origin : step.origins) described.nodes.push_back(origin.name);
        if (!step.saving.rule.empty()) credit_fusion(described, step.saving.rule, step.saving.bytes);
    }
    return steps;
}

KernelInfo describe(const std::string& name, const KernelImage& image) {
    KernelInfo info;
    info.name = name;
    info.steps = describe_steps(name, image.program);
    info.optimization_level = image.level;
    info.source = image.source;
    info.code_bytes = 0;
    for (const ObjectFile& object : image.objects) *info.code_bytes += object.size();
    return info;
}

}  // namespace

CpuKernel::CpuKernel(const std::string& name, KernelImage image, const CodeLoader& load, DeviceMemory& memory,
                     HostTimerProfiler& profiler, const Services& services)
    : image_(std::move(image)),
      code_(load(image_.objects)),
      fixed_(image_.program, *code_, memory, services),
      memory_(memory),
      profiler_(profiler),
      info_(describe(name, image_)) {
    // The subgraph's weights are now with the fixed tensors, if they are needed at all.
    std::erase_if(image_.program.graph.nodes,
                  [&](const Node& constant) { return constant.output() < image_.subgraph_values; });
}

std::unique_ptr<KernelState> CpuKernel::prepare(std::span<const std::int64_t> symbols,
                                                const Services& services) {
    const SymbolValues values = bind_symbols(image_.program.symbols, symbols);
    const std::size_t threads = services.executor.threads();
    std::vector<SizedStep> steps;
    for (const Step& step : image_.program.steps) {
        if (step.phase == Phase::run) steps.emplace_back(step, *code_, values, threads);
    }
    auto plan = std::make_unique<Plan>(std::move(steps), threads);
    plan->symbols = values;
    if (std::ranges::count(image_.program.steps, Phase::sizing, &Step::phase) != 0)
        plan->for_these_sizes.emplace(fixed_, values, image_.program, *code_, memory_, services);
    place_operands(*plan, image_.program.graph, plan->for_these_sizes ? *plan->for_these_sizes : fixed_,
                   values);
    return plan;
}

void CpuKernel::execute(const Execution& execution) {
    if (execution.state == nullptr) fail(ErrorCode::invalid_argument, "the kernel was not prepared");
    auto& plan = static_cast<Plan&>(*execution.state);
    execution.services.cancellation.throw_if_requested();
    const bool is_profiled = profiler_.is_recording();
    for (std::size_t i = plan.profiles.size(); is_profiled && i < plan.steps.size(); ++i)
        plan.profiles.push_back(codegen::profile_of(info_.steps[i], plan.steps[i].step->work, plan.symbols));
    if (is_profiled) plan.times.assign(plan.steps.size() + 1, Clock::now());
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
        std::ranges::transform(plan.places[i], plan.buffers.begin(),
                               [&](const Place& place) { return place.address(execution); });
        plan.runner.run(plan.steps[i], plan.buffers, host_address(execution.scratch) + plan.local_offsets[i],
                        execution.services);
        if (is_profiled) plan.times[i + 1] = Clock::now();
    }
    // Between steps, the profiler's tables would have left the cache each time.
    for (std::size_t i = 0; is_profiled && i < plan.steps.size(); ++i) {
        plan.profiles[i].total_ms =
            std::chrono::duration<double, std::milli>(plan.times[i + 1] - plan.times[i]).count();
        profiler_.record(plan.profiles[i], plan.times[i]);
    }
}

ImageForFile::ImageForFile(const std::string& name, KernelImage image)
    : KernelForFile(describe(name, image), serialize_image(image)), image_(std::move(image)) {}

}  // namespace backplane::cpu_runtime
