#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "commands.hpp"
#include "json.hpp"
#include "plugin_template.hpp"
#include "shell.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using Path = std::filesystem::path;

constexpr std::string_view placeholder = "my_plugin";
constexpr std::size_t longest_name = 64;

struct Project {
    std::string name;
    std::string folder;
    std::vector<std::string> files;
    std::vector<std::string> next_steps;
};

void describe_fields(RecordOf<Project> auto& project, auto& field) {
    field("name", project.name);
    field("folder", project.folder);
    field("files", project.files);
    field("next_steps", project.next_steps);
}

/// The template makes no C++ identifier and no CMake target of the name, so `class` and `test` will do.
void check_name(const std::string& name) {
    const auto refuse = [&](const auto&... why) {
        fail(ErrorCode::invalid_argument, "'", name, "' cannot be a plugin's name: ", why...);
    };
    if (name.empty() || name.size() > longest_name || name.front() < 'a' ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        refuse("use a lower-case letter, then such letters, digits and underscores, at most ", longest_name,
               " in all, as in 'my_npu'");
    }
    if (name == "auto") refuse("--device takes that for the best device. Choose another");
    if (std::ranges::find(built_in_plugins, name) != built_in_plugins.end())
        refuse("Backplane has a plugin of that name. Choose another");
}

void check_folder(const Path& folder) {
    if (folder.empty()) fail(ErrorCode::invalid_argument, "the folder's name is empty");
    std::error_code ignored;  // What cannot be examined cannot be written either, which gives the reason.
    if (!std::filesystem::exists(std::filesystem::symlink_status(folder, ignored))) return;
    if (!std::filesystem::is_directory(folder, ignored))
        fail(ErrorCode::invalid_argument, "'", folder.string(), "' is not a folder. Name a new or empty one");
    if (!std::filesystem::is_empty(folder))
        fail(ErrorCode::invalid_argument, "'", folder.string(), "' is not empty. Name a new or empty folder");
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

/// Never replaces a file. One that it has begun is in `created`, even if it then fails.
void create_file(const Path& path, std::string_view text, std::vector<Path>& created) {
    std::FILE* file = std::fopen(path.c_str(), "wx");
    if (file == nullptr) throw std::system_error(errno, std::generic_category());
    created.push_back(path);
    const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    if (std::fclose(file) != 0 || !is_written) throw std::system_error(errno, std::generic_category());
}

/// Writes all of the files or none.
void write_project(const std::string& name, const Path& folder) {
    std::vector<Path> created;
    try {
        check_folder(folder);
        std::filesystem::create_directories(folder);
        for (const TemplateFile& file : template_files)
            create_file(folder / file.name, replaced(file.text, placeholder, name), created);
    } catch (const std::system_error& error) {
        std::error_code ignored;
        for (const Path& file : created) std::filesystem::remove(file, ignored);
        fail(ErrorCode::io_failed, "cannot write to '", folder.string(), "': ", error.code().message(),
             ". Name a folder that you can write to");
    }
}

std::vector<std::string> next_steps(const std::string& name, const std::string& folder) {
    // A build tree is a package too.
    std::error_code unknown;
    const Path command = own_program();
    const Path prefix = std::filesystem::canonical(command.parent_path() / from_bin_to_prefix, unknown);
    const bool is_located = command.is_absolute() && !unknown;
    return {concatenate("cd ", folder.starts_with('-') ? "./" : "", shell_word(folder)),
            "cmake -B build" + (is_located ? " -DCMAKE_PREFIX_PATH=" + shell_word(prefix) : std::string()),
            "cmake --build build --parallel", "ctest --test-dir build --output-on-failure",
            concatenate(shell_word(command), " run MODEL.onnx --plugin-path build/plugins --device ", name)};
}

}  // namespace

bool new_plugin(const SharedArguments& shared, const NewPluginArguments& arguments) {
    check_name(arguments.name);
    write_project(arguments.name, arguments.folder);
    Project project{arguments.name, arguments.folder, {}, next_steps(arguments.name, arguments.folder)};
    for (const TemplateFile& file : template_files) project.files.emplace_back(file.name);
    if (shared.json) {
        print_json(project);
        return true;
    }
    print_line(concatenate("Wrote ", joined(project.files), " to ", project.folder, ". Next:"));
    print_line();
    for (const std::string& step : project.next_steps) print_line("  " + step);
    return true;
}

}  // namespace backplane::cli
