#include "import/external_data.hpp"

#include <algorithm>
#include <charconv>

#include "import/foreign_files.hpp"
#include "import/mapped_file.hpp"
#include "import/messages.hpp"

namespace backplane::core {
namespace {

using Path = std::filesystem::path;

std::uint64_t number_in(const ExternalData::Entries& entries, std::string_view key, std::uint64_t otherwise) {
    const auto found = entries.find(key);
    if (found == entries.end()) return otherwise;
    const std::string& text = found->second;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    expect(error == std::errc() && end == text.data() + text.size(), "the ", key,
           " of its external data is '", text, "', not a number of bytes");
    return number;
}

Path location_in(const ExternalData::Entries& entries) {
    const auto found = entries.find("location");
    expect(found != entries.end() && !found->second.empty(), "its external data has no location");
    expect(found->second.find('\0') == std::string::npos,
           "the location of its external data has a NUL in it");
    const Path location = Path(found->second).lexically_normal();
    expect(!location.has_root_path() && *location.begin() != "..", "its external data '", found->second,
           "' is outside the model's folder. Save the model with its data beside it.");
    return location;
}

bool is_within(const Path& file, const Path& folder) {
    return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Hugging Face's cache has folders of links at CACHE/KIND--NAME/snapshots/REVISION. They lead to the
/// repository's `blobs`, or on to those that the whole cache shares.
bool is_blob_of_a_snapshot(const Path& file, const Path& folder) {
    for (Path revision = folder; revision.has_relative_path(); revision = revision.parent_path()) {
        if (revision.parent_path().filename() != "snapshots") continue;
        const Path repository = revision.parent_path().parent_path();
        const bool is_in_a_cache = repository.filename().native().find("--") != std::string::npos;
        if (is_in_a_cache &&
            (is_within(file, repository / "blobs") || is_within(file, repository.parent_path() / "blobs")))
            return true;
    }
    return false;
}

}  // namespace

ExternalData ExternalData::beside(const Path& file) {
    ExternalData data(file.parent_path());
    std::error_code ignored;
    data.real_folder_ = std::filesystem::canonical(file, ignored).parent_path();
    return data;
}

Path ExternalData::real_path_of(const Path& location) const {
    const Path path = folder_.value() / location;
    std::error_code error;
    const Path folder = std::filesystem::canonical(folder_.value() / ".", error);
    const Path file = error ? Path() : std::filesystem::canonical(path, error);
    if (error == std::errc::no_such_file_or_directory) {
        fail(ErrorCode::not_found, "external data '", std::filesystem::absolute(path).string(),
             "' does not exist. Copy it along with the model.");
    }
    if (error)
        fail(ErrorCode::io_failed, "external data '", path.string(), "' cannot be read: ", error.message());
    expect(
        is_within(file, folder) || file.parent_path() == real_folder_ || is_blob_of_a_snapshot(file, folder),
        "its external data '", location.string(),
        "' is a link to a place outside the model's folder. Copy the data there.");
    return file;
}

Weight ExternalData::read(const Entries& entries, std::uint64_t size) {
    const Path location = location_in(entries);
    expect(folder_ || size == 0 || files_->contains(location), "its data is in the file '", location.string(),
           "', but no folder to find that in was given");
    const std::uint64_t offset = number_in(entries, "offset", 0);
    const std::uint64_t length = number_in(entries, "length", size);
    expect(length == size, "it takes ", size, " bytes, but its external data has length ", length);
    if (size == 0) return make_weight({});

    const Path path = folder_.value_or("") / location;
    if (!files_->contains(location))
        files_->emplace(location, map_file(real_path_of(location), "external data"));
    const Weight& file = files_->at(location);
    const std::span<const std::byte> bytes = file->bytes();
    if (const auto placeholder = describe_placeholder(as_text(bytes))) {
        fail(ErrorCode::invalid_model, "external data '", path.string(), "' ", *placeholder);
    }
    expect(offset <= bytes.size() && size <= bytes.size() - offset, "external data '", path.string(),
           "' is too short: it has ", bytes.size(), " bytes, and ", size, " are needed at offset ", offset,
           ". Download it again.");
    return part_of(file, bytes.subspan(offset, size));
}

}  // namespace backplane::core
