#include <fstream>

#include "commands.hpp"
#include "json.hpp"
#include "kernel_table.hpp"
#include "session.hpp"
#include "terminal.hpp"
#include "text_file.hpp"

namespace backplane::cli {
namespace {

struct CompileReport {
    std::string file;
    std::string target;
    std::uint64_t bytes = 0;
    std::vector<KernelReport> kernels;
    std::vector<std::string> files = {file};
};

void describe_fields(RecordOf<CompileReport> auto& report, auto& field) {
    field("file", report.file);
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

/// Replaces the compiled file. The line between two kernels is the one at which MLIR's tools split their
/// input.
void write_sources(const std::vector<KernelReport>& kernels, const std::string& path) {
    if (kernels.empty()) {
        std::filesystem::remove(path);
        fail(ErrorCode::invalid_argument, "there is no code to emit. Give each size with --dim");
    }
    std::ofstream file(path, std::ios::binary);
    for (const KernelReport& kernel : kernels)
        file << (&kernel == kernels.data() ? "" : "// -----\n") << kernel.info.source;
    if (!file.flush()) fail(ErrorCode::io_failed, "cannot write '", path, "'");
}

/// `--output` names any of the files, what their names begin with, or their folder.
CompileReport write_exported(const ExportedFiles& exported, const CompileArguments& arguments) {
    std::filesystem::path stem = arguments.output;
    if (std::error_code ignored; std::filesystem::is_directory(stem, ignored)) {
        stem /= std::filesystem::path(arguments.model).stem();
    } else if (!stem.has_filename()) {
        fail(ErrorCode::io_failed, "there is no folder '", arguments.output, "'");
    } else if (exported.files.contains(stem.extension())) {
        stem.replace_extension();
    }
    CompileReport report{.target = arguments.target, .files = {}};
    for (const auto& [suffix, content] : exported.files) {
        const std::string& path = report.files.emplace_back(stem.string() + suffix);
        if (std::error_code ignored; std::filesystem::equivalent(path, arguments.model, ignored))
            fail(ErrorCode::invalid_argument, "'", path, "' is the model itself. Name another file");
        check_writable(path);
    }
    for (const auto& [suffix, content] : exported.files) {
        write_text_file(stem.string() + suffix, content);
        report.bytes += content.size();
    }
    const bool is_named = std::ranges::count(report.files, arguments.output) != 0;
    report.file = is_named ? arguments.output : report.files.back();
    return report;
}

CompileReport write_compiled(const PrecompiledModel& compiled, const CompileArguments& arguments) {
    compiled.model.save(arguments.output);
    if (!arguments.emit.empty()) write_sources(compiled.statistics.kernels, arguments.output);
    return {arguments.output, arguments.target, std::filesystem::file_size(arguments.output),
            compiled.statistics.kernels};
}

}  // namespace

bool compile(const SharedArguments& shared, const CompileArguments& arguments) {
    Session session(shared);
    CompileTarget target{arguments.target};
    for (const auto& [symbol, size] : arguments.dimensions) target.ranges.push_back({symbol, size});
    CompilationOptions options = shared.compilation;
    if (!arguments.emit.empty()) {
        options.debug = true;
        options.provider_options["emit"] = arguments.emit;
    }
    Model model = Model::load(arguments.model);
    if (arguments.carry) model = model.link(session.runtime()).carrying();
    const bool may_export = arguments.emit.empty() && !arguments.output.ends_with(".bpc");
    CompileReport report;
    session.watch([&](const Monitor& monitor) {
        const Runtime& runtime = session.runtime();
        const ExportedFiles exported =
            may_export ? export_model(runtime, model, target, options, monitor) : ExportedFiles();
        report = exported.files.empty()
                     ? write_compiled(precompile(runtime, model, target, options, monitor), arguments)
                     : write_exported(exported, arguments);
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
    if (shared.compilation.debug) std::ranges::for_each(report.kernels, print_kernel);
    return true;
}

}  // namespace backplane::cli
