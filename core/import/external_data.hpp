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

    /// Those that were given, or have been read.
    [[nodiscard]] const Files& files() const { return *files_; }

    /// The `size` bytes that `entries` point to.
    Weight read(const Entries& entries, std::uint64_t size);

private:
    std::optional<std::filesystem::path> folder_;
    std::shared_ptr<Files> files_;
};

}  // namespace backplane::core
