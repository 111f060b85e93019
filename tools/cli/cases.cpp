#include "cases.hpp"

#include <charconv>

#include "terminal.hpp"

namespace backplane::cli {
namespace {

namespace fs = std::filesystem;

fs::directory_iterator entries_of(const fs::path& folder) {
    std::error_code failure;
    fs::directory_iterator entries(folder, failure);
    if (failure)
        fail(ErrorCode::io_failed, "cannot read the folder '", folder.string(), "': ", failure.message());
    return entries;
}

/// The entries named PREFIX, a number and SUFFIX, in numerical order.
std::vector<fs::path> numbered_entries(const fs::path& folder, std::string_view prefix,
                                       std::string_view suffix) {
    std::multimap<std::uint64_t, fs::path> numbered;
    for (const fs::path& entry : entries_of(folder)) {
        const std::string name = entry.filename().string();
        if (!name.starts_with(prefix)) continue;
        std::uint64_t number = 0;
        const auto [rest, failure] =
            std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
        if (failure == std::errc() && rest == suffix) numbered.emplace(number, entry);
    }
    std::vector<fs::path> paths;
    paths.reserve(numbered.size());
    for (const auto& [number, path] : numbered) paths.push_back(path);
    return paths;
}

/// Either half is enough, so that a damaged case is reported and not passed over.
bool is_case(const fs::path& folder) {
    std::error_code ignored;
    return fs::exists(model_of(folder), ignored) || fs::exists(folder / "test_data_set_0", ignored);
}

}  // namespace

fs::path model_of(const fs::path& case_folder) {
    const fs::path onnx = case_folder / "model.onnx";
    const fs::path compiled = case_folder / "model.bpc";
    std::error_code ignored;
    return !fs::exists(onnx, ignored) && fs::exists(compiled, ignored) ? compiled : onnx;
}

std::vector<fs::path> find_cases(const fs::path& folder) {
    if (is_case(folder)) return {folder};
    std::vector<fs::path> cases;
    std::error_code ignored;
    for (const fs::path& entry :
         fs::is_regular_file(folder, ignored) ? fs::directory_iterator() : entries_of(folder)) {
        if (is_case(entry)) cases.push_back(entry);
    }
    if (cases.empty()) {
        fail(ErrorCode::not_found, "there are no cases in '", folder.string(),
             "'. A case is a folder with model.onnx and test_data_set_0");
    }
    std::ranges::sort(cases);
    return cases;
}

std::vector<fs::path> find_data_sets(const fs::path& case_folder) {
    return numbered_entries(case_folder, "test_data_set_", "");
}

Subject find_subject(const fs::path& given, const RandomArguments& random) {
    std::error_code ignored;
    if (!fs::is_directory(given, ignored)) return {given, {}};
    const std::vector<fs::path> cases = find_cases(given);
    if (cases.size() > 1) {
        fail(ErrorCode::invalid_argument, "'", given.string(), "' holds ", cases.size(), " cases. Name one");
    }
    Subject subject{model_of(cases.front()), find_data_sets(cases.front())};
    if (!subject.data_sets.empty() && !random.dimensions.empty()) {
        fail(ErrorCode::invalid_argument, "--dim is for random inputs, but a case has its own. Name '",
             subject.model.string(), "' instead");
    }
    return subject;
}

std::vector<NamedValue> read_data_set(const fs::path& data_set, const std::string& kind,
                                      const std::vector<Port>& ports) {
    const std::vector<fs::path> files = numbered_entries(data_set, kind + "_", ".pb");
    if (files.size() != ports.size()) {
        fail(ErrorCode::invalid_argument, "'", data_set.string(), "' has ",
             counted(files.size(), kind + " file"), ", but the model has ", counted(ports.size(), kind));
    }
    std::vector<NamedValue> values;
    std::multiset<std::string> file_names;
    std::multiset<std::string> port_names;
    for (std::size_t i = 0; i < files.size(); ++i) {
        const PortValue value = PortValue::load(files[i], ports[i]);
        values.push_back({ports[i].name, value});
        if (value.kind() == PortValue::Kind::tensor) file_names.insert(value.tensors().front().name());
        port_names.insert(ports[i].name);
    }
    if (file_names == port_names) {
        for (NamedValue& named : values) named.name = named.value.tensors().front().name();
    }
    return values;
}

}  // namespace backplane::cli
