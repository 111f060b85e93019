#pragma once

#include <list>
#include <mutex>
#include <set>

#include <backplane/graph/weight.hpp>

#include "cache/disk_store.hpp"
#include "support/log.hpp"

namespace backplane::core {

void add_counts(CompilerStats& totals, const CompilerStats& more);

/// Serialised kernels, in memory and on disk. A folder that fails costs one warning and no compilation,
/// and is used as far as it still works. Any thread may call any method.
class KernelCache {
public:
    /// Without a folder it is only in memory, and with a limit of 0 it keeps nothing.
    KernelCache(const std::filesystem::path& folder, std::uint64_t limit_bytes, Logger logger);

    [[nodiscard]] bool is_on() const { return limit_bytes_ > 0; }
    /// False if no kernel of the plugin was ever kept, which spares working out a key.
    [[nodiscard]] bool knows_plugin(const std::string& plugin);
    /// Null if there is none.
    [[nodiscard]] Weight find(const std::string& plugin, const std::string& key);
    void keep(const std::string& plugin, const std::string& key, const Weight& bytes);
    /// For an entry that its provider could not restore.
    void reject(const std::string& plugin, const std::string& key);
    void clear();

    void count(const CompilerStats& more);
    [[nodiscard]] CacheStats statistics();

private:
    void remember(const std::string& name, const Weight& bytes);
    void forget(const std::string& name);
    void on_disk(const std::function<void(DiskStore&)>& work);
    void change_counts(const std::function<void(CacheStats&)>& change);

    std::uint64_t limit_bytes_;
    Logger logger_;
    std::mutex mutex_;
    std::optional<DiskStore> disk_;
    bool has_disk_failed_ = false;
    std::list<std::pair<std::string, Weight>> recent_;  ///< The latest first.
    std::uint64_t recent_bytes_ = 0;
    std::set<std::string> plugins_;
    CacheStats own_counts_;
};

}  // namespace backplane::core
