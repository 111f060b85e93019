#include "commands.hpp"
#include "json.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

struct CompileReport {
    std::string file;
    std::string target;
    std::uint64_t bytes = 0;
};

void describe_fields(RecordOf<CompileReport> auto& report, auto& field) {
    field("file", report.file);
    field("target", report.target);
    field("bytes", report.bytes);
}

}  // namespace

bool compile(const SharedArguments& shared, const CompileArguments& arguments) {
    Session session(shared);
    FileTarget target{arguments.target};
    for (const auto& [symbol, size] : arguments.dimensions) target.ranges.push_back({symbol, size});
    if (arguments.carry) target.carry.emplace();
    session.watch([&](const Monitor& monitor) {
        compile_file(session.runtime(), arguments.model, target, arguments.output, shared.compilation,
                     monitor);
    });
    session.progress().hide();
    const CompileReport report{arguments.output, arguments.target,
                               std::filesystem::file_size(arguments.output)};
    if (shared.json) {
        print_json(report);
    } else {
        print_line(
            concatenate("Wrote ", report.file, " for ", report.target, ": ", bytes_text(report.bytes)));
    }
    return true;
}

}  // namespace backplane::cli
