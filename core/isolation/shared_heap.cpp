#include "isolation/shared_heap.hpp"

#include <bit>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <backplane/boundary.hpp>

namespace backplane::core::isolation {
namespace {

constexpr std::uint64_t smallest_heap = std::uint64_t{1} << 20U;
/// Smaller blocks keep their pages when they are freed, since getting them back costs faults.
constexpr std::uint64_t smallest_returned = std::uint64_t{256} << 10U;

std::uint64_t limit_of(int resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/// Exceeding the limit on files would raise a signal, and the host needs most of a limited address space.
std::uint64_t largest_heap() {
    struct sysinfo machine{};
    expect_success(sysinfo(&machine) == 0, "tell the size of memory");
    const std::uint64_t memory = (std::uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
    return std::min({memory, limit_of(RLIMIT_FSIZE), limit_of(RLIMIT_AS) / 4}) / smallest_heap *
           smallest_heap;
}

std::uint64_t padding_before(const std::byte* address, std::uint64_t alignment) {
    return (0 - reinterpret_cast<std::uintptr_t>(address)) % alignment;
}

void return_pages(std::byte* start, std::uint64_t size) {
    const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const std::uint64_t skipped = padding_before(start, page);
    madvise(start + skipped, (size - skipped) / page * page, MADV_REMOVE);
}

}  // namespace

std::span<std::byte> map_heap(int descriptor) {
    const auto size = static_cast<std::size_t>(lseek(descriptor, 0, SEEK_END));
    // Neither a process that locks all its memory nor a core dump may fill in the whole file.
    void* start = mmap(nullptr, size, PROT_NONE, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) return {};
    munlock(start, size);
    madvise(start, size, MADV_DONTDUMP);
    if (mprotect(start, size, PROT_READ | PROT_WRITE) == 0) return {static_cast<std::byte*>(start), size};
    munmap(start, size);
    return {};
}

SharedHeap::SharedHeap(std::uint64_t most_bytes)
    : file_(memfd_create("backplane", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    expect_success(file_.is_open(), "create shared memory");
    for (std::uint64_t size = std::min(most_bytes, largest_heap()); memory_.empty(); size /= 2) {
        if (size < smallest_heap) {
            fail(ErrorCode::out_of_memory, "isolation has no room for shared memory. See ulimit -v and -f.");
        }
        if (ftruncate(file_.get(), static_cast<off_t>(size)) == 0) memory_ = map_heap(file_.get());
    }
    try {
        // A server that shrank the file would kill the host with a bus error.
        expect_success(fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
                       "seal shared memory");
        gaps_.add(memory_.data(), memory_.size() / granule * granule);
    } catch (...) {
        munmap(memory_.data(), memory_.size());
        throw;
    }
}

SharedHeap::~SharedHeap() {
    munmap(memory_.data(), memory_.size());
}

SharedHeap::Block SharedHeap::allocate(std::uint64_t size, std::uint64_t alignment) {
    if (!std::has_single_bit(alignment)) {
        fail(ErrorCode::invalid_argument, "alignment ", alignment, " is not a power of two");
    }
    alignment = std::max(alignment, granule);
    const std::uint64_t rounded =
        (std::clamp<std::uint64_t>(size, 1, memory_.size() + 1) + granule - 1) / granule * granule;

    const std::scoped_lock lock(mutex_);
    const auto tightest = gaps_.by_size.lower_bound({rounded + alignment - granule, nullptr});
    if (tightest == gaps_.by_size.end()) {
        fail(ErrorCode::out_of_memory, "cannot allocate ", size, " bytes of shared memory");
    }
    const auto [room, start] = *tightest;
    const std::uint64_t padding = padding_before(start, alignment);
    Gaps rest;
    rest.add(start, padding);
    rest.add(start + padding + rounded, room - padding - rounded);
    blocks_.emplace(start + padding, rounded);
    gaps_.replace(start, room, rest);
    return {start + padding, {this}};
}

void SharedHeap::free(std::byte* address) noexcept {
    const std::scoped_lock lock(mutex_);
    const auto block = blocks_.extract(address);
    if (!block) return;
    std::uint64_t size = block.mapped();
    if (size >= smallest_returned) return_pages(address, size);

    if (const auto after = gaps_.sizes.find(address + size); after != gaps_.sizes.end())
        size += after->second;
    if (auto before = gaps_.sizes.lower_bound(address); before != gaps_.sizes.begin()) {
        --before;
        if (before->first + before->second == address) {
            address = before->first;
            size += before->second;
        }
    }
    // Without memory for the books, only this block is lost.
    guarded(nullptr, [&] {
        Gaps joined;
        joined.add(address, size);
        gaps_.replace(address, size, joined);
    });
}

void SharedHeap::Gaps::add(std::byte* start, std::uint64_t size) {
    if (size == 0) return;
    sizes.emplace(start, size);
    by_size.emplace(size, start);
}

void SharedHeap::Gaps::replace(std::byte* start, std::uint64_t size, Gaps& others) noexcept {
    for (auto gap = sizes.lower_bound(start); gap != sizes.end() && gap->first < start + size;
         gap = sizes.erase(gap))
        by_size.erase({gap->second, gap->first});
    sizes.merge(others.sizes);
    by_size.merge(others.by_size);
}

}  // namespace backplane::core::isolation
