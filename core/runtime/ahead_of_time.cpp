#include "runtime/ahead_of_time.hpp"

#include "import/external_data.hpp"
#include "import/mapped_file.hpp"
#include "plugins/names.hpp"
#include "runtime/survey.hpp"

namespace backplane::core {
namespace {

/// A compiled file stands for the model in it.
CompiledFile contents_of(const std::string& subject, const std::filesystem::path& path) {
    const Weight bytes = map_file(path, "model");
    return is_compiled_file(bytes->bytes()) ? parse_compiled_file(subject, bytes) : CompiledFile{bytes};
}

void expect_target(Runtime& runtime, const std::string& target) {
    const std::string plugin = plugin_part(target);
    if (!is_plugin_name(plugin) || target.ends_with(':'))
        fail(ErrorCode::invalid_argument, "the target '", target,
             "' should have the form PLUGIN or PLUGIN:ARCHITECTURE");
    const std::shared_ptr<Device> device = runtime.open(runtime.registry().find(plugin));
    if (target != plugin && std::ranges::count(device->capability().options, "target") == 0)
        fail(ErrorCode::unsupported, plugin, " compiles only for its own device. Use the target '", plugin,
             "'");
}

}  // namespace

void compile_to_file(const std::shared_ptr<Runtime>& runtime, const FileRequest& request,
                     const CompileTerms& terms) {
    if (std::error_code ignored; std::filesystem::equivalent(request.model, request.output, ignored))
        fail(ErrorCode::invalid_argument, "'", request.output.string(),
             "' is the model itself. Name another file");
    expect_target(*runtime, request.target);
    const std::string subject = concatenate("model '", request.model.string(), "'");
    CompiledFile file = contents_of(subject, request.model);
    const ExternalData data(request.model.parent_path(), file.data_files);
    Model model =
        Model::parse(subject, file.model, data, is_named_as_text(request.model)).link(runtime->operators());
    if (request.carry || !file.carried.empty()) model = model.carrying(request.carry.value_or(file.carried));
    file.carried = model.carried_names();
    file.data_files = data.files();
    file.precompiled = {request.target, request.options, {}};

    const CompiledModel compiled(
        runtime, model,
        {.devices = plugin_part(request.target), .options = request.options, .collected = &file.precompiled},
        terms);
    if (!request.ranges.empty()) compiled.warm_up(request.ranges, terms);
    const Survey found = survey(compiled.routine(), Variants::all);
    if (!found.unreached.empty()) {
        runtime->logger().warning(found.unreached.size(),
                                  " nodes depend on what only a run can tell, and will be compiled then");
    } else if (file.precompiled.kernels.empty()) {
        runtime->logger().warning(
            "the file has no kernels. A device that takes only fixed shapes needs the sizes to compile for");
    }
    write_compiled_file(request.output, file);
}

}  // namespace backplane::core
