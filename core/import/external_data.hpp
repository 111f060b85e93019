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

    /// Without a folder, every `read` fails.
    explicit ExternalData(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

    /// The `size` bytes that `entries` point to.
    Weight read(const Entries& entries, std::uint64_t size);

private:
    std::optional<std::filesystem::path> folder_;
    std::map<std::filesystem::path, Weight> files_;
};

}  // namespace backplane::core
