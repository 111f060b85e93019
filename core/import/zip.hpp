#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <backplane/graph/weight.hpp>

// As much of the zip format as NumPy's .npz files use: stored and deflated members, and zip64.

namespace backplane::core {

bool is_zip(std::span<const std::byte> content);

/// A member as the archive's directory describes it.
struct ZipMember {
    std::string name;
    std::uint16_t flags = 0;
    std::uint16_t method = 0;
    std::uint32_t checksum = 0;
    std::uint64_t packed_size = 0;
    std::uint64_t size = 0;
    std::uint64_t offset = 0;  ///< Of its local header.
};

std::vector<ZipMember> list_zip(std::span<const std::byte> archive);

/// Checks the checksum. A member that is not compressed points into `archive`.
Weight unpack(const Weight& archive, const ZipMember& member);

struct FileToZip {
    std::string name;
    std::vector<std::string_view> parts;  ///< Its content, in order.
};

/// Without compression.
void write_zip(const std::filesystem::path& archive, std::span<const FileToZip> files);

}  // namespace backplane::core
