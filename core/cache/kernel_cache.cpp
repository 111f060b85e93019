#include "cache/kernel_cache.hpp"

namespace backplane::core {
namespace {

constexpr std::uint64_t most_bytes_in_memory = 32'000'000;
constexpr std::size_t most_entries_in_memory = 1024;

std::string entry_name(const std::string& plugin, const std::string& key) {
    return plugin + '/' + key;
}

}  // namespace

void add_counts(CompilerStats& totals, const CompilerStats& more) {
    for (const auto count :
         {&CompilerStats::compilations, &CompilerStats::cache_hits, &CompilerStats::cache_misses,
          &CompilerStats::passes_run, &CompilerStats::kernels_generated, &CompilerStats::code_bytes,
          &CompilerStats::code_generation_us}) {
        totals.*count += more.*count;
    }
}

KernelCache::KernelCache(const std::filesystem::path& folder, std::uint64_t limit_bytes, Logger logger)
    : limit_bytes_(limit_bytes), logger_(std::move(logger)) {
    if (!folder.empty()) disk_.emplace(folder, limit_bytes);
}

void KernelCache::on_disk(const std::function<void(DiskStore&)>& work) {
    try {
        if (disk_) work(*disk_);
    } catch (const Error& error) {
        if (!std::exchange(has_disk_failed_, true))
            logger_.warning("new kernels are cached only in memory: ", error.what());
    }
}

void KernelCache::change_counts(const std::function<void(CacheStats&)>& change) {
    change(own_counts_);
    on_disk([&](DiskStore& disk) { disk.count(change); });
}

void KernelCache::forget(const std::string& name) {
    recent_.remove_if([&](const auto& entry) {
        if (entry.first == name) recent_bytes_ -= entry.second->bytes().size();
        return entry.first == name;
    });
}

void KernelCache::remember(const std::string& name, const Weight& bytes) {
    forget(name);
    const std::uint64_t room = std::min(limit_bytes_, most_bytes_in_memory);
    if (bytes->bytes().size() > room) return;
    recent_.emplace_front(name, bytes);
    recent_bytes_ += bytes->bytes().size();
    for (; recent_bytes_ > room || recent_.size() > most_entries_in_memory; recent_.pop_back())
        recent_bytes_ -= recent_.back().second->bytes().size();
}

bool KernelCache::knows_plugin(const std::string& plugin) {
    const std::scoped_lock lock(mutex_);
    return plugins_.contains(plugin) || (disk_ && disk_->knows_plugin(plugin));
}

Weight KernelCache::find(const std::string& plugin, const std::string& key) {
    const std::string name = entry_name(plugin, key);
    const std::scoped_lock lock(mutex_);
    Weight bytes;
    if (const auto held = std::ranges::find(recent_, name, &decltype(recent_)::value_type::first);
        held != recent_.end()) {
        bytes = held->second;
    } else {
        on_disk([&](DiskStore& disk) {
            if (std::optional<DiskStore::Bytes> read = disk.find(name)) bytes = make_weight(std::move(*read));
        });
    }
    if (bytes) remember(name, bytes);
    return bytes;
}

void KernelCache::keep(const std::string& plugin, const std::string& key, const Weight& bytes) {
    const std::scoped_lock lock(mutex_);
    plugins_.insert(plugin);
    remember(entry_name(plugin, key), bytes);
    on_disk([&](DiskStore& disk) { disk.keep(entry_name(plugin, key), bytes->bytes()); });
}

void KernelCache::reject(const std::string& plugin, const std::string& key) {
    const std::scoped_lock lock(mutex_);
    forget(entry_name(plugin, key));
    on_disk([&](DiskStore& disk) { disk.remove(entry_name(plugin, key)); });
    change_counts([](CacheStats& stats) { ++stats.damaged_entries; });
}

void KernelCache::clear() {
    const std::scoped_lock lock(mutex_);
    recent_.clear();
    recent_bytes_ = 0;
    if (disk_) disk_->clear();
    change_counts([](CacheStats& stats) { ++stats.clears; });
}

void KernelCache::count(const CompilerStats& more) {
    if (!is_on()) return;
    const std::scoped_lock lock(mutex_);
    change_counts([&](CacheStats& stats) { add_counts(stats, more); });
}

CacheStats KernelCache::statistics() {
    const std::scoped_lock lock(mutex_);
    own_counts_.entries = recent_.size();
    own_counts_.bytes = recent_bytes_;
    CacheStats stats = disk_ && !has_disk_failed_ ? disk_->statistics() : own_counts_;
    stats.limit_bytes = limit_bytes_;
    return stats;
}

}  // namespace backplane::core
