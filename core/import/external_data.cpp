#include "import/external_data.hpp"

#include <charconv>

#include "import/foreign_files.hpp"
#include "import/mapped_file.hpp"
#include "import/messages.hpp"

namespace backplane::core {
namespace {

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

/// Only the spelling is checked: model caches are folders of symbolic links that point elsewhere.
std::filesystem::path location_in(const ExternalData::Entries& entries) {
    const auto found = entries.find("location");
    expect(found != entries.end() && !found->second.empty() && found->second.find('\0') == std::string::npos,
           "its external data has no location");
    const std::filesystem::path location = std::filesystem::path(found->second).lexically_normal();
    expect(!location.has_root_path() && *location.begin() != "..", "its external data '", found->second,
           "' is outside the model's folder. Save the model with its data beside it.");
    return location;
}

Weight map_data_file(const std::filesystem::path& file) {
    try {
        return map_file(file, "external data");
    } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;
        fail(error.code(), error.what(), ". Copy it along with the model.");
    }
}

}  // namespace

Weight ExternalData::read(const Entries& entries, std::uint64_t size) {
    const std::filesystem::path location = location_in(entries);
    expect(folder_ || size == 0 || files_->contains(location), "its data is in the file '", location.string(),
           "', but no folder to find that in was given");
    const std::uint64_t offset = number_in(entries, "offset", 0);
    const std::uint64_t length = number_in(entries, "length", size);
    expect(length == size, "it takes ", size, " bytes, but its external data has length ", length);
    if (size == 0) return make_weight({});

    const std::filesystem::path path = folder_.value_or("") / location;
    Weight& file = (*files_)[location];
    if (!file) file = map_data_file(path);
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
