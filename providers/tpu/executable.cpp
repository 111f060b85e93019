#include "tpu/executable.hpp"

#include <backplane/boundary.hpp>

namespace backplane::tpu {
namespace {

/// Gives the result of `compile`, which takes the program.
template <typename Compile>
auto compiling(const std::string& module, const Compile& compile) {
    constexpr std::string_view format = "mlir";
    const PJRT_Program program{.struct_size = PJRT_Program_STRUCT_SIZE,
                               .code = const_cast<char*>(module.data()),
                               .code_size = module.size(),
                               .format = format.data(),
                               .format_size = format.size()};
    try {
        return compile(&program);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::out_of_memory) throw;
        fail(ErrorCode::compile_failed, "XLA refused: ", error.what());
    }
}

}  // namespace

Executable::Executable(const Api& api, PJRT_LoadedExecutable* loaded)
    : api_(&api),
      loaded_(api.own(loaded)),
      code_(api.own(
          BACKPLANE_PJRT(api, LoadedExecutable_GetExecutable, .loaded_executable = loaded).executable)),
      results_(BACKPLANE_PJRT(api, Executable_NumOutputs, .executable = code_.get()).num_outputs) {
    const auto found = BACKPLANE_PJRT(api, LoadedExecutable_AddressableDevices, .executable = loaded);
    devices_ = {found.addressable_devices, found.num_addressable_devices};
}

Executable Executable::compile(const Client& client, const std::string& module, const std::string& options) {
    return {client.api, compiling(module, [&](const PJRT_Program* program) {
                return BACKPLANE_PJRT(client.api, Client_Compile, .client = client.get(), .program = program,
                                      .compile_options = options.data(),
                                      .compile_options_size = options.size())
                    .executable;
            })};
}

Executable Executable::compile_for(const Api& api, const PJRT_TopologyDescription* topology,
                                   const std::string& module, const std::string& options) {
    return {api, compiling(module, [&](const PJRT_Program* program) {
                return BACKPLANE_PJRT(api, Compile, .topology = topology, .program = program,
                                      .compile_options = options.data(),
                                      .compile_options_size = options.size())
                    .executable;
            })};
}

Executable Executable::load(const Client& client, std::string_view serialized) {
    return {client.api, BACKPLANE_PJRT(client.api, Executable_DeserializeAndLoad, .client = client.get(),
                                       .serialized_executable = serialized.data(),
                                       .serialized_executable_size = serialized.size())
                            .loaded_executable};
}

std::string Executable::serialize() const {
    const auto saved = BACKPLANE_PJRT(*api_, Executable_Serialize, .executable = code_.get());
    const Owned<PJRT_SerializedExecutable> owner(saved.serialized_executable,
                                                 saved.serialized_executable_deleter);
    return {saved.serialized_bytes, saved.serialized_bytes_size};
}

std::map<std::string, std::uint64_t> Executable::memory() const {
    const auto stats = if_supported(
        [&] { return BACKPLANE_PJRT(*api_, Executable_GetCompiledMemoryStats, .executable = code_.get()); });
    if (!stats) return {};
    return {{"argument_bytes", stats->argument_size_in_bytes},
            {"output_bytes", stats->output_size_in_bytes},
            {"aliased_bytes", stats->alias_size_in_bytes},
            {"temporary_bytes", stats->temp_size_in_bytes}};
}

std::optional<double> Executable::cost(std::string_view name) const {
    // A profile can do without it.
    std::optional<double> found;
    guarded(nullptr, [&] {
        const auto analysis = BACKPLANE_PJRT(*api_, Executable_GetCostAnalysis, .executable = code_.get());
        for (const PJRT_NamedValue& value : std::span(analysis.properties, analysis.num_properties)) {
            // It is negative where a custom call hides some of the work.
            if (std::string_view(value.name, value.name_size) == name &&
                value.type == PJRT_NamedValue_kFloat && value.float_value >= 0)
                found = value.float_value;
        }
    });
    return found;
}

Tilings Executable::tilings() const {
    PJRT_Program program{.struct_size = PJRT_Program_STRUCT_SIZE};
    BACKPLANE_PJRT(*api_, Executable_OptimizedProgram, .executable = code_.get(), .program = &program);
    std::string module(program.code_size, 0);
    program.code = module.data();
    BACKPLANE_PJRT(*api_, Executable_OptimizedProgram, .executable = code_.get(), .program = &program);
    if (const std::string_view format(program.format, program.format_size); format != "hlo_with_config")
        fail(ErrorCode::compile_failed, "the library gives its optimised module as '", format,
             "', which does not tell the shardings");
    return read_tilings(module);
}

std::unique_ptr<Executable::Launch> Executable::start(const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                                                      const Integers& spared) const {
    const std::size_t devices = devices_.size();
    std::vector<PJRT_Buffer*> results(devices * results_);
    std::vector<PJRT_Buffer* const*> argument_lists;
    std::vector<PJRT_Buffer**> result_lists;
    for (std::size_t device = 0; device < devices; ++device) {
        argument_lists.push_back(arguments[device].data());
        result_lists.push_back(results.data() + (device * results_));
    }
    std::vector<PJRT_Event*> events(devices);
    PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE,
                                .non_donatable_input_indices = spared.data(),
                                .num_non_donatable_input_indices = spared.size()};
    auto launch = std::make_unique<Launch>(*api_, devices);
    // Once the run has started, nothing may fail before its results and events have an owner.
    launch->events.reserve(devices);
    for (std::vector<Owned<PJRT_Buffer>>& own : launch->results) own.reserve(results_);
    BACKPLANE_PJRT(*api_, LoadedExecutable_Execute, .executable = loaded_.get(), .options = &options,
                   .argument_lists = argument_lists.data(), .num_devices = devices,
                   .num_args = arguments.front().size(), .output_lists = result_lists.data(),
                   .device_complete_events = events.data());
    for (std::size_t i = 0; i < results.size(); ++i)
        launch->results[i / results_].push_back(api_->own(results[i]));
    for (PJRT_Event* event : events) launch->events.push_back(api_->own(event));
    return launch;
}

Executable::Launch::~Launch() {
    while (!events.empty()) guarded(nullptr, [&] { wait(); });
}

void Executable::Launch::watch() {
    for (const Owned<PJRT_Event>& event : events) {
        const auto time = ready_at.emplace_back(std::make_shared<std::atomic<Time>>(Time::max()));
        api.when_ready(event, [time] { *time = Time::clock::now(); });
    }
}

Executable::Launch::Time Executable::Launch::end() const {
    // A waiter may wake before the callback is called.
    const Time now = Time::clock::now();
    Time last = ready_at.empty() ? now : start;
    for (const auto& time : ready_at) last = std::max(last, std::min(time->load(), now));
    return last;
}

void Executable::Launch::wait() {
    while (!events.empty()) {
        const Owned<PJRT_Event> event = std::move(events.back());
        events.pop_back();
        api.wait(event);
    }
}

}  // namespace backplane::tpu
