#include "gpu_runtime/modules.hpp"

#include <bit>

namespace backplane::gpu_runtime {

using codegen::gpu::Launch;
using codegen::gpu::LaunchPlan;
using codegen::gpu::Place;

Modules::Modules(Backend& backend, const KernelImage& image)
    : backend_(backend), device_(backend.device), program_(image.program) {
    for (const Binary& binary : image.binaries) {
        modules_.push_back(device_.make("load a kernel", &Functions::load_module, &Functions::unload_module,
                                        binary.code.data()));
        device_.call("load a kernel", &Functions::find_function, &functions_.emplace_back(),
                     modules_.back().get(), device_.driver.kernel_name);
    }
}

LaunchPlan Modules::plan_run(SymbolValues symbols) const {
    const auto plan_with = [&](std::int64_t library) {
        symbols[std::string(codegen::gpu::library_symbol)] = library;
        return plan_launches(program_, codegen::Phase::run, symbols);
    };
    const Locator least_aligned = [](const Place& place) -> Address {
        const bool is_the_callers = place.base == Place::Base::input || place.base == Place::Base::output;
        return is_the_callers ? sizeof(float) : codegen::gpu::tensor_alignment;
    };
    const auto can_launch = [&](const Launch& launch) {
        if (!launch.step->product) return true;
        const Multiplier* library = backend_.multiplier();
        return library != nullptr &&
               device_.while_current([&] { return library->takes({launch, least_aligned}); });
    };
    LaunchPlan plan = plan_with(1);
    return std::ranges::all_of(plan.launches, can_launch) ? std::move(plan) : plan_with(0);
}

void Modules::multiply(const ProductCall& call, Handle stream) const {
    try {
        device_.while_current([&] { backend_.multiplier()->multiply(call, stream); });
    } catch (const Error& error) {
        // The library's codes do not tell a lost device from its own failures, but the driver's do.
        device_.attempt(&Functions::wait_for_stream, stream);
        if (device_.is_lost()) fail_as_lost(error.what());
        throw;
    }
}

void Modules::launch(const Launch& launch, const Locator& locate, Handle stream) const {
    if (launch.step->product) return multiply({launch, locate}, stream);
    // HIP counts the threads along an axis in 32 bits.
    constexpr std::int64_t most_columns = 1 << 23;
    if (launch.workgroups > INT32_MAX)
        fail(ErrorCode::unsupported, launch.workgroups, " blocks are more than one launch can have");
    // A parameter of 32 bits is the first half of its slot.
    static_assert(std::endian::native == std::endian::little);
    std::vector<std::int64_t> slots{launch.workgroups};
    slots.insert(slots.end(), launch.arguments.begin(), launch.arguments.end());
    for (const Place& place : launch.places)
        slots.push_back(place.bytes != 0 ? static_cast<std::int64_t>(locate(place)) : 0);
    std::vector<void*> parameters;
    parameters.reserve(slots.size());
    for (std::int64_t& slot : slots) parameters.push_back(&slot);
    const std::int64_t rows = (launch.workgroups + most_columns - 1) / most_columns;
    const std::size_t shader = launch.step->shader;
    device_.call("launch a kernel", &Functions::launch, functions_[shader],
                 static_cast<unsigned>((launch.workgroups + rows - 1) / rows), static_cast<unsigned>(rows),
                 1U, static_cast<unsigned>(program_.shaders[shader].threads), 1U, 1U, 0U, stream,
                 parameters.data(), nullptr);
}

Owned Modules::capture(const LaunchPlan& plan, const Locator& locate) const {
    const Owned stream = device_.make_stream();
    device_.call("record a graph", &Functions::begin_capture, stream.get(), thread_local_capture);
    std::exception_ptr failure;
    try {
        for (const Launch& one : plan.launches) launch(one, locate, stream.get());
    } catch (...) {
        failure = std::current_exception();
    }
    Handle captured = nullptr;
    const Result result = device_.attempt(&Functions::end_capture, stream.get(), &captured);
    const Owned graph = device_.own(captured, &Functions::destroy_graph);
    if (failure) std::rethrow_exception(failure);
    device_.driver.check(result, "record a graph");
    return device_.make("record a graph", &Functions::instantiate, &Functions::destroy_executable,
                        graph.get(), 0ULL);
}

}  // namespace backplane::gpu_runtime
