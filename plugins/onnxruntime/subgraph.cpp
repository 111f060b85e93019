#include "subgraph.hpp"

#include <atomic>

namespace backplane::ort {

/// A context that runs on the threads of whichever call has it.
class Subgraph::Caller {
public:
    Caller(const CompiledModel& compiled, const Session& session) : context(compiled) {
        const ProviderOptions& options = session.options;
        const std::size_t threads = options.threads != 0 ? options.threads : session.runtime.threads();
        const bp_executor executor{sizeof(bp_executor), this, threads, parallel_for};
        context.use_executor(&executor);
        context.set_timeout(std::chrono::duration<double>(options.timeout_seconds));
    }

    Context context;
    const OrtKernelContext* kernel = nullptr;

private:
    static void parallel_for(void* caller, std::size_t count, bp_task task, void* argument) noexcept {
        Caller& self = *static_cast<Caller*>(caller);
        // ONNX Runtime's loops cannot be nested.
        if (count <= 1 || self.is_in_a_loop_.exchange(true)) {
            for (std::size_t index = 0; index < count; ++index) task(argument, index);
            return;
        }
        // It fails only without a kernel.
        const Ort::Status ignored(
            Ort::GetApi().KernelContext_ParallelFor(self.kernel, task, count, 0, argument));
        self.is_in_a_loop_ = false;
    }

    std::atomic<bool> is_in_a_loop_ = false;
};

Subgraph::Subgraph(const Session& session, const Model& model, Positions positions)
    : OrtNodeComputeInfo{},
      session_(session),
      signature_(model.signature()),
      positions_(std::move(positions)),
      as_declared_{model, {}, {}},
      lenient_{model.forgetting_shapes(), {}, {}} {
    for (const Port& output : signature_.outputs) output_names_.push_back(output.name.c_str());
    ort_version_supported = ORT_API_VERSION;
    CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) noexcept -> OrtStatus* {
        *state = nullptr;
        return nullptr;
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) noexcept {};
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* kernel) noexcept {
        return as_status([&] { static_cast<Subgraph*>(self)->run(Ort::KernelContext(kernel)); });
    };
}

Subgraph::~Subgraph() = default;

void Subgraph::compile() {
    compiled(as_declared_);
}

const CompiledModel& Subgraph::compiled(Version& version) const {
    if (version.compiled) return *version.compiled;
    const ProviderOptions& options = session_.options;
    const CompiledModel& made = version.compiled.emplace(session_.runtime, version.model.value(),
                                                         options.placement, options.compilation);
    version.model.reset();
    const ModelStats statistics = made.statistics();
    log(LogLevel::info, concatenate("a subgraph is ready on ", options.placement.devices, ". Compiled: ",
                                    statistics.compilations, ", restored: ", statistics.cache_hits));
    return made;
}

bool Subgraph::are_as_declared(const std::vector<Tensor>& inputs) const {
    std::map<std::string_view, std::int64_t> symbols;
    const auto fits = [&](std::int64_t size, const Dimension& declared) {
        return size ==
               (declared.size ? *declared.size : symbols.try_emplace(declared.symbol, size).first->second);
    };
    return std::ranges::equal(inputs, signature_.inputs, [&](const Tensor& input, const Port& port) {
        return !port.shape || std::ranges::equal(input.shape(), *port.shape, fits);
    });
}

std::unique_ptr<Subgraph::Caller> Subgraph::take_caller(Version& version) {
    const std::scoped_lock lock(mutex_);
    if (version.idle.empty()) return std::make_unique<Caller>(compiled(version), session_);
    std::unique_ptr<Caller> caller = std::move(version.idle.back());
    version.idle.pop_back();
    return caller;
}

void Subgraph::run(Ort::KernelContext kernel) {
    const LoggingTo logging(session_.logger);
    std::vector<Tensor> inputs;
    inputs.reserve(positions_.inputs.size());
    for (const std::size_t position : positions_.inputs)
        inputs.push_back(session_.memories.tensor_of(kernel.GetInput(position)));

    Version& version = are_as_declared(inputs) ? as_declared_ : lenient_;
    std::unique_ptr<Caller> caller = take_caller(version);
    caller->kernel = kernel.GetOrtKernelContext();
    for (std::size_t index = 0; index < inputs.size(); ++index)
        caller->context.bind_input(signature_.inputs[index].name, inputs[index]);
    run_on(caller->context, kernel);
    caller->context.unbind();

    const std::scoped_lock lock(mutex_);
    version.idle.push_back(std::move(caller));
}

void Subgraph::run_on(Context& context, Ort::KernelContext kernel) const {
    const auto allocate = [&](std::size_t index, const Sizes& shape) {
        const OrtValue* value = kernel.GetOutput(positions_.outputs[index], shape);
        return session_.memories.tensor_of(Ort::ConstValue(value));
    };
    std::vector<bp_tensor_type> types(output_names_.size());
    const bp_strings names{output_names_.data(), output_names_.size()};
    const bp_code code = bp_context_output_types(context.get(), names, types.data(), nullptr);
    if (code == BP_TIMED_OUT) fail(ErrorCode::timed_out, "preparing the run took longer than its timeout");
    // Where it fails for another reason than sizes that depend on data, the run reports that.
    if (code == BP_OK) {
        std::vector<Tensor> outputs;
        outputs.reserve(types.size());
        for (const bp_tensor_type& type : types)
            outputs.push_back(allocate(outputs.size(), {type.shape, type.shape + type.rank}));
        for (std::size_t index = 0; index < outputs.size(); ++index)
            context.bind_output(signature_.outputs[index].name, outputs[index]);
        return context.run();
    }
    context.run();
    for (std::size_t index = 0; index < signature_.outputs.size(); ++index) {
        const Tensor result = context.output(signature_.outputs[index].name);
        result.copy_to(allocate(index, result.shape()));
    }
}

}  // namespace backplane::ort
