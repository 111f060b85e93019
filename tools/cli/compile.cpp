#include "commands.hpp"
#include "json.hpp"
#include "kernel_table.hpp"
#include "model_files.hpp"
#include "session.hpp"
#include "terminal.hpp"
#include "text_file.hpp"

namespace backplane::cli {
namespace {

struct CompileReport {
    std::vector<std::string> files;
    std::string target;
    std::uint64_t bytes = 0;
    std::vector<KernelReport> kernels;
};

void describe_fields(RecordOf<CompileReport> auto& report, auto& field) {
    field("files", report.files);
    field("target", report.target);
    field("bytes", report.bytes);
    field("kernels", report.kernels);
}

Resources most_resources(const std::vector<KernelReport>& kernels) {
    Resources most;
    for (const KernelReport& kernel : kernels) {
        for (const KernelStep& step : kernel.info.steps) {
            for (const auto& [name, count] : step.resources) most[name] = std::max(most[name], count);
        }
    }
    return most;
}

/// The line between two kernels is the one at which MLIR's tools split their input.
CompileReport write_sources(const std::vector<KernelReport>& kernels, const CompileArguments& arguments) {
    if (kernels.empty())
        fail(ErrorCode::invalid_argument, "there is no code to emit. Give each size with --dim");
    std::string text;
    for (const KernelReport& kernel : kernels)
        text.append(&kernel == kernels.data() ? "" : "// -----\n").append(kernel.info.source);
    write_text_file(arguments.output, text);
    return {{arguments.output}, arguments.target, text.size(), kernels};
}

/// `--output` names any of the files, what their names begin with, or their folder.
CompileReport write_exported(const ExportedFiles& exported, const CompileArguments& arguments) {
    if (exported.files.empty())
        fail(ErrorCode::invalid_argument, "'", arguments.output, "' must end in .bpc to be a compiled file");
    std::filesystem::path stem = arguments.output;
    if (std::error_code ignored; std::filesystem::is_directory(stem, ignored)) {
        stem /= std::filesystem::path(arguments.model).stem();
    } else if (!stem.has_filename()) {
        fail(ErrorCode::io_failed, "there is no folder '", arguments.output, "'");
    } else if (exported.files.contains(stem.extension())) {
        stem.replace_extension();
    }
    CompileReport report{.target = arguments.target};
    for (const auto& [suffix, content] : exported.files)
        check_output_file(report.files.emplace_back(stem.string() + suffix), arguments.model);
    for (const auto& [suffix, content] : exported.files) {
        write_text_file(stem.string() + suffix, content);
        report.bytes += content.size();
    }
    return report;
}

CompileReport write_compiled(const PrecompiledModel& compiled, const CompileArguments& arguments) {
    if (!arguments.emit.empty()) return write_sources(compiled.statistics.kernels, arguments);
    compiled.model.save(arguments.output);
    return {{arguments.output},
            arguments.target,
            std::filesystem::file_size(arguments.output),
            compiled.statistics.kernels};
}

}  // namespace

bool compile(const SharedArguments& shared, const CompileArguments& arguments) {
    Session session(shared);
    CompileTarget target{arguments.target};
    for (const auto& [symbol, size] : arguments.dimensions) target.ranges.push_back({symbol, size});
    CompilationOptions options = shared.compilation;
    if (!arguments.emit.empty()) {
        check_output_file(arguments.output, arguments.model);
        options.debug = true;
        options.provider_options["emit"] = arguments.emit;
    }
    Model model = load_model(arguments.model);
    if (arguments.carry) model = model.link(session.runtime()).carrying();
    const bool exports = arguments.emit.empty() && !names_compiled_file(arguments.output);
    CompileReport report;
    session.watch([&](const Monitor& monitor) {
        const Runtime& runtime = session.runtime();
        report = exports ? write_exported(export_model(runtime, model, target, options, monitor), arguments)
                         : write_compiled(precompile(runtime, model, target, options, monitor), arguments);
    });
    session.progress().hide();
    if (shared.json) {
        print_json(report);
        return true;
    }
    print_line(
        concatenate("Wrote ", joined(report.files), " for ", report.target, ": ", bytes_text(report.bytes)));
    if (const Resources most = most_resources(report.kernels); !most.empty())
        print_line("The most that any step has: " + resources_text(most));
    return true;
}

}  // namespace backplane::cli
