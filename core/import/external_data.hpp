#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <backplane/graph/weight.hpp>

namespace backplane::core {

/// The files beside a model that hold its weights. Each is mapped once.
class ExternalData {
public:
    /// The `external_data` of a TensorProto: location, offset, length.
    using Entries = std::map<std::string, std::string, std::less<>>;

    /// By location.
    using Files = std::map<std::filesystem::path, Weight>;

    /// Without a folder, only `files` can be read. Copies share the files that they map.
    explicit ExternalData(std::optional<std::filesystem::path> folder, Files files = {})
        : folder_(std::move(folder)), files_(std::make_shared<Files>(std::move(files))) {}

    /// For the data of the model in this file.
    static ExternalData beside(const std::filesystem::path& file);

    /// Those that were given, or have been read.
    [[nodiscard]] const Files& files() const { return *files_; }

    /// The `size` bytes that `entries` point to.
    Weight read(const Entries& entries, std::uint64_t size);

private:
    /// Follows its links, and throws if they lead out of the folder.
    [[nodiscard]] std::filesystem::path real_path_of(const std::filesystem::path& location) const;

    std::optional<std::filesystem::path> folder_;
    std::filesystem::path real_folder_;  ///< Of the model's own file, which may be a link too.
    std::shared_ptr<Files> files_;
};

}  // namespace backplane::core
