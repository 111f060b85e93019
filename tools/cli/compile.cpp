#include <fstream>

#include "commands.hpp"
#include "json.hpp"
#include "kernel_table.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

struct CompileReport {
    std::string file;
    std::string target;
    std::uint64_t bytes = 0;
    std::vector<KernelReport> kernels;
};

void describe_fields(RecordOf<CompileReport> auto& report, auto& field) {
    field("file", report.file);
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
    ModelStats compiled;
    session.watch([&](const Monitor& monitor) {
        PrecompiledModel result = precompile(session.runtime(), model, target, options, monitor);
        result.model.save(arguments.output);
        compiled = std::move(result.statistics);
    });
    session.progress().hide();
    if (!arguments.emit.empty()) write_sources(compiled.kernels, arguments.output);
    const CompileReport report{arguments.output, arguments.target,
                               std::filesystem::file_size(arguments.output), std::move(compiled.kernels)};
    if (shared.json) {
        print_json(report);
        return true;
    }
    print_line(concatenate("Wrote ", report.file, " for ", report.target, ": ", bytes_text(report.bytes)));
    if (const Resources most = most_resources(report.kernels); !most.empty())
        print_line("The most that any step has: " + resources_text(most));
    if (shared.compilation.debug) std::ranges::for_each(report.kernels, print_kernel);
    return true;
}

}  // namespace backplane::cli
