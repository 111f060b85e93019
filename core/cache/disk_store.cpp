#include "cache/disk_store.hpp"

#include <fstream>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cache/digest.hpp"
#include "support/folder.hpp"
#include "support/whole_file.hpp"

// An entry is the digest of its name and its content, and then the content.

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

constexpr const char* counts_name = "counts";

/// In the order of the file, which only grows.
constexpr std::array<std::uint64_t CacheStats::*, 9> counted{
    &CacheStats::cache_hits,      &CacheStats::cache_misses, &CacheStats::clears,
    &CacheStats::damaged_entries, &CacheStats::compilations, &CacheStats::kernels_generated,
    &CacheStats::passes_run,      &CacheStats::code_bytes,   &CacheStats::code_generation_us};
using Counts = std::array<std::uint64_t, counted.size()>;

std::string checksum_of(const std::string& name, std::span<const std::byte> bytes) {
    return digest_of(bytes_of_text(name + digest_of(bytes)));
}

/// It lasts as long as the descriptor. A process that is stopped while it has it must not stop all others.
bool take_lock(const Descriptor& file, int kind) {
    for (int tries = 0; flock(file.get(), kind | LOCK_NB) != 0; ++tries) {
        if (errno != EWOULDBLOCK || tries == 1000) return false;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
}

/// Absent without a file, or without its lock.
std::optional<CacheStats> read_counts(const Descriptor& file, int lock) {
    Counts counts{};
    if (!take_lock(file, lock) || pread(file.get(), counts.data(), sizeof(counts), 0) < 0)
        return std::nullopt;
    CacheStats stats;
    for (std::size_t i = 0; i < counts.size(); ++i) stats.*counted.at(i) = counts.at(i);
    return stats;
}

/// Entries are machine code, so what others can write is refused.
void expect_private(const fs::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return;
    if (status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return;
    fail(ErrorCode::io_failed, "others can write to '", path.string(),
         "'. Remove it, or choose another cache folder");
}

void make_private_folder(const fs::path& folder) {
    if (mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST) return;
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::io_failed, "cannot create '", folder.string(), "': ", cause);
}

}  // namespace

DiskStore::DiskStore(const fs::path& cache_folder, std::uint64_t limit_bytes)
    : folder_(cache_folder / "kernels"), limit_bytes_(limit_bytes) {}

void DiskStore::create_folder() const {
    std::error_code ignored;
    fs::create_directories(folder_.parent_path(), ignored);
    make_private_folder(folder_);
    expect_private(folder_);
}

bool DiskStore::knows_plugin(const std::string& plugin) const {
    std::error_code ignored;
    return fs::exists(folder_ / plugin, ignored);
}

std::optional<DiskStore::Bytes> DiskStore::find(const std::string& name) {
    const fs::path path = folder_ / name;
    for (const fs::path& each : {folder_, path.parent_path(), path}) expect_private(each);
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return std::nullopt;
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    if (!file) return std::nullopt;
    const auto size = static_cast<std::uint64_t>(file.tellg());
    std::string checksum(digest_length, ' ');
    Bytes bytes(size <= limit_bytes_ ? size - std::min<std::uint64_t>(size, digest_length) : 0);
    file.seekg(0)
        .read(checksum.data(), std::ssize(checksum))
        .read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
    if (!file || checksum != checksum_of(name, bytes)) {
        remove(name);
        count([](CacheStats& stats) { ++stats.damaged_entries; });
        return std::nullopt;
    }
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return bytes;
}

void DiskStore::keep(const std::string& name, std::span<const std::byte> bytes) {
    const std::uint64_t size = digest_length + bytes.size();
    if (size > limit_bytes_) return;
    const fs::path path = folder_ / name;
    create_folder();
    make_private_folder(path.parent_path());
    WholeFile file(path, FileOwner::backplane);
    file.append(checksum_of(name, bytes));
    file.append(bytes);
    file.publish();
    if (bytes_) *bytes_ += size;
    if (!bytes_ || *bytes_ > limit_bytes_) evict();
}

void DiskStore::remove(const std::string& name) {
    std::error_code ignored;
    fs::remove(folder_ / name, ignored);
}

/// Other processes add and remove them meanwhile. What a killed one has left half written counts too.
std::vector<DiskStore::Entry> DiskStore::entries() const {
    std::vector<Entry> found;
    std::error_code gone;
    for (const fs::path& plugin : list_folder(folder_, gone)) {
        for (const fs::path& file : list_folder(plugin, gone)) {
            const std::uint64_t size = fs::file_size(file, gone);
            if (!gone) found.push_back({file, size, fs::last_write_time(file, gone)});
        }
    }
    return found;
}

void DiskStore::evict() {
    std::vector<Entry> held = entries();
    std::ranges::sort(held, {}, &Entry::used);
    std::uint64_t total = 0;
    for (const Entry& entry : held) total += entry.size;
    // Making some room spares the next entries a look at all the others.
    const std::uint64_t wanted = total > limit_bytes_ ? limit_bytes_ - (limit_bytes_ / 10) : total;
    for (auto oldest = held.begin(); total > wanted; total -= oldest++->size) {
        std::error_code ignored;
        fs::remove(oldest->path, ignored);
    }
    bytes_ = total;
}

void DiskStore::clear() {
    expect_private(folder_);
    for (const Entry& entry : entries()) {
        std::error_code failure;
        fs::remove(entry.path, failure);
        if (failure)
            fail(ErrorCode::io_failed, "cannot remove '", entry.path.string(), "': ", failure.message());
    }
    bytes_.reset();
}

void DiskStore::count(const std::function<void(CacheStats&)>& change) {
    create_folder();
    const Descriptor file(
        open((folder_ / counts_name).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    std::optional<CacheStats> stats = read_counts(file, LOCK_EX);
    // A cache that can only be read still serves.
    if (!stats || !may_write_a_file_of(sizeof(Counts))) return;
    change(*stats);
    Counts counts{};
    std::ranges::transform(counted, counts.begin(), [&](auto member) { return (*stats).*member; });
    std::ignore = pwrite(file.get(), counts.data(), sizeof(counts), 0);
}

CacheStats DiskStore::statistics() const {
    CacheStats stats =
        read_counts(Descriptor(open((folder_ / counts_name).c_str(), O_RDONLY | O_CLOEXEC)), LOCK_SH)
            .value_or(CacheStats());
    stats.folder = folder_.string();
    for (const Entry& entry : entries()) {
        ++stats.entries;
        stats.bytes += entry.size;
    }
    return stats;
}

}  // namespace backplane::core
