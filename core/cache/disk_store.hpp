#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include <backplane/api/reports.hpp>

namespace backplane::core {

/// Entries in a folder that only the user can write, which any number of processes share. An entry's name is
/// "PLUGIN/DIGEST". One thread at a time may use it, and failures are thrown.
class DiskStore {
public:
    using Bytes = std::vector<std::byte>;

    /// Touches nothing yet.
    DiskStore(const std::filesystem::path& cache_folder, std::uint64_t limit_bytes);

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
    [[nodiscard]] bool knows_plugin(const std::string& plugin) const;

    /// A damaged entry is removed and counted, and is then not found.
    std::optional<Bytes> find(const std::string& name);
    /// Beyond the limit, the entries that were used longest ago go.
    void keep(const std::string& name, std::span<const std::byte> bytes);
    void remove(const std::string& name);
    void clear();

    /// Changes the counts, while no other process can.
    void count(const std::function<void(CacheStats&)>& change);
    [[nodiscard]] CacheStats statistics() const;

private:
    struct Entry {
        std::filesystem::path path;
        std::uint64_t size;
        std::filesystem::file_time_type used;
    };

    void create_folder() const;
    [[nodiscard]] std::vector<Entry> entries() const;
    void evict();

    std::filesystem::path folder_;
    std::uint64_t limit_bytes_;
    std::optional<std::uint64_t> bytes_;  ///< As of the last look, plus what this process has added.
};

}  // namespace backplane::core
