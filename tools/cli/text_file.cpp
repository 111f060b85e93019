#include "text_file.hpp"

#include <fstream>

#include <backplane/error.hpp>

namespace backplane::cli {
namespace {

void write(const std::string& path, const std::string& text, std::ios::openmode mode) {
    std::ofstream file(path, std::ios::binary | mode);
    file << text;
    file.close();
    if (!file)
        fail(ErrorCode::io_failed, "cannot write '", path, "': ", std::generic_category().message(errno));
}

}  // namespace

void write_text_file(const std::string& path, const std::string& text) {
    write(path, text, std::ios::trunc);
}

void check_output_file(const std::string& path, const std::filesystem::path& model) {
    std::error_code ignored;
    if (std::filesystem::equivalent(path, model, ignored)) {
        fail(ErrorCode::invalid_argument, "'", path,
             "' is the model itself, and would be overwritten. Name another file");
    }
    // Its reader would take the end of this trial for the end of the text.
    if (std::filesystem::is_fifo(path, ignored)) return;
    const bool existed = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
    write(path, "", std::ios::app);
    if (!existed) std::filesystem::remove(path, ignored);
}

}  // namespace backplane::cli
