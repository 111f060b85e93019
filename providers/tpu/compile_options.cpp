#include "tpu/compile_options.hpp"

#include <tpu/xla.upb.h>
#include <upb/mem/arena.hpp>

namespace backplane::tpu {
namespace {

/// XLA's numbers for the efforts O0 to O3.
constexpr std::array efforts{9, 19, 29, 39};

upb_StringView view_of(std::string_view text) {
    return upb_StringView_FromDataAndSize(text.data(), text.size());
}

template <typename Made>
Made* made(Made* object) {
    if (object == nullptr) throw std::bad_alloc();
    return object;
}

void assign_devices(bpx_BuildOptions* build, const Options& options, const Integers& devices,
                    upb_Arena* arena) {
    bpx_Assignment* assignment = made(bpx_BuildOptions_mutable_assignment(build, arena));
    bpx_Assignment_set_replicas(assignment, static_cast<std::int32_t>(options.replicas));
    bpx_Assignment_set_partitions(assignment, static_cast<std::int32_t>(options.partitions));
    const auto partitions = static_cast<std::size_t>(options.partitions);
    for (std::size_t partition = 0; partition < partitions; ++partition) {
        bpx_PartitionDevices* own = made(bpx_Assignment_add_devices(assignment, arena));
        for (std::size_t device = partition; device < devices.size(); device += partitions)
            bpx_PartitionDevices_add_by_replica(own, devices[device], arena);
    }
}

void set_build_options(bpx_BuildOptions* build, const Options& options, upb_Arena* arena) {
    bpx_BuildOptions_set_device_ordinal(build, options.device_ordinal);
    bpx_BuildOptions_set_replicas(build, options.replicas);
    bpx_BuildOptions_set_partitions(build, options.partitions);
    bpx_BuildOptions_set_spmd(build, options.spmd);
    bpx_BuildOptions_set_auto_spmd(build, options.auto_spmd);
    for (const std::int64_t side : options.mesh_shape) bpx_BuildOptions_add_mesh_shape(build, side, arena);
    for (const std::int64_t id : options.mesh_ids) bpx_BuildOptions_add_mesh_ids(build, id, arena);
    bpx_BuildOptions_set_shardy(build, options.uses_shardy);
    bpx_BuildOptions_set_deduplicate_hlo(build, options.deduplicate_hlo);
    bpx_BuildOptions_set_alias_passthrough(build, options.alias_passthrough);
    bpx_BuildOptions_set_backend_only(build, options.backend_only);
    bpx_BuildOptions_add_propagate_to_parameters(build, options.leaves_parameters_open, arena);
    bpx_BuildOptions_add_propagate_to_outputs(build, options.leaves_outputs_open, arena);
    bpx_BuildOptions_set_device_memory_size(build, options.device_memory_size);
    bpx_BuildOptions_set_optimization_effort(build, efforts.at(static_cast<std::size_t>(options.level)));
    bpx_BuildOptions_set_memory_fitting_effort(build, efforts.at(options.saves_memory ? 3 : 2));
}

/// XLA reads a text as whatever type the option has, but not a number as a text.
void add_override(bpx_CompileOptions* all, std::string_view name, std::string_view text, upb_Arena* arena) {
    bpx_Override* entry = made(bpx_CompileOptions_add_overrides(all, arena));
    bpx_Override_set_name(entry, view_of(name));
    bpx_OverrideValue* value = made(bpx_Override_mutable_value(entry, arena));
    if (const std::optional<bool> flag = as_flag(text)) return bpx_OverrideValue_set_flag(value, *flag);
    if (const std::optional<std::int64_t> integer = as_integer(text))
        return bpx_OverrideValue_set_integer(value, *integer);
    bpx_OverrideValue_set_text(value, view_of(text));
}

}  // namespace

std::string encode_compile_options(const Options& options, const Integers& devices) {
    upb::Arena memory;
    upb_Arena* arena = made(memory.ptr());
    bpx_CompileOptions* all = made(bpx_CompileOptions_new(arena));
    bpx_BuildOptions* build = made(bpx_CompileOptions_mutable_build(all, arena));
    set_build_options(build, options, arena);
    assign_devices(build, options, devices, arena);

    std::vector<std::string> type_urls;
    type_urls.reserve(options.environments.size());
    for (const auto& [type, bytes] : options.environments) {
        bpx_Any* message = made(
            bpx_Environments_add_messages(made(bpx_BuildOptions_mutable_environments(build, arena)), arena));
        bpx_Any_set_type_url(message, view_of(type_urls.emplace_back("type.googleapis.com/" + type)));
        bpx_Any_set_value(message, view_of(bytes));
    }
    // Otherwise XLA skips the rounding of a cast to bf16 and back. Of two entries the later one counts.
    add_override(all, "xla_allow_excess_precision", "false", arena);
    for (const auto& [name, text] : options.debug_options) add_override(all, name, text, arena);

    std::size_t size = 0;
    const char* bytes = made(bpx_CompileOptions_serialize(all, arena, &size));
    return {bytes, size};
}

}  // namespace backplane::tpu
