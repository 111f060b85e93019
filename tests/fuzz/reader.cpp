#include "fuzz/reader.hpp"

#include <fstream>
#include <set>

#include <backplane/graph/tensor_type.hpp>

#include "temporary_folder.hpp"

namespace backplane::fuzz {

const Reader& reader_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (const Reader* reader :
         {&models, &models_on_cpu, &tensor_files, &manifests, &compiled_files, &cache_entries, &messages}) {
        if (reader->name == name) return *reader;
        names.push_back(reader->name);
    }
    fail(ErrorCode::not_found, "there is no reader '", name, "'. There are ", list_text(names));
}

bool accepts(const Reader& reader, Input input) try {
    reader.read(input);
    return true;
} catch (const Error& error) {
    if (error.code() == ErrorCode::internal) throw;
    return false;
} catch (const std::bad_alloc&) {
    return false;
}

std::vector<Bytes> written_seeds(std::string_view kind) {
    std::set<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(SEEDS_FOLDER) / kind))
        files.insert(entry.path());
    std::vector<Bytes> seeds;
    seeds.reserve(files.size());
    for (const std::filesystem::path& file : files) seeds.push_back(content_of(file));
    return seeds;
}

const std::filesystem::path& scratch_folder() {
    static const testing::TemporaryFolder folder;
    return folder.path;
}

Bytes content_of(const std::filesystem::path& file) {
    Bytes content(std::filesystem::file_size(file));
    std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(content.data()), std::ssize(content));
    return content;
}

void write_file(const std::filesystem::path& file, Input content) {
    // Some file systems flush a file that is overwritten.
    std::filesystem::remove(file);
    std::ofstream(file, std::ios::binary)
        .write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
}

}  // namespace backplane::fuzz
