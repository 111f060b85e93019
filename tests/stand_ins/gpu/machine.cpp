#include "machine.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "host_code.hpp"

namespace stand_in {
namespace {

/// No processor maps an address that has this bit.
constexpr Address device_bit = Address{1} << 55U;
constexpr Size alignment = 256;

constexpr Size most_shared_bytes = 48 << 10;
constexpr char pattern = '\xFB';

bool has_bad_address = false;
int running_device = 0;

void* translate_for_kernel(unsigned long long address) {
    void* found = machine().translate(address, 1, running_device);
    has_bad_address = has_bad_address || (address != 0 && found == nullptr);
    return found;
}

}  // namespace

Machine& machine() {
    static Machine& one = *new Machine;
    return one;
}

std::vector<int>& Machine::current() {
    thread_local std::vector<int> devices;
    return devices;
}

Result Machine::enter(const Work& action) {
    if (current().empty()) return invalid_context;
    const std::scoped_lock lock(mutex_);
    if (is("lost")) fatal_ = launch_failed;
    return fatal_ != success ? fatal_ : action();
}

void Machine::recover() {
    const std::scoped_lock lock(mutex_);
    fatal_ = success;
}

Result Machine::allocate(Address* address, Size size, int owner) {
    if (size == 0) return invalid_value;
    if (is("no_memory") || size > memory_bytes - used_bytes_) return out_of_memory;
    const auto page = static_cast<Size>(getpagesize());
    const Size room = (size + page - 1) / page * page;
    void* mapping = mmap(nullptr, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return out_of_memory;
    auto* pages = static_cast<std::byte*>(mapping);
    mprotect(pages + room, page, PROT_NONE);
    std::memset(pages, pattern, room);
    *address = reinterpret_cast<Address>(pages + ((room - size) / alignment * alignment)) | device_bit;
    allocations_[*address] = {pages, room + page, size, owner};
    used_bytes_ += size;
    return success;
}

Result Machine::release(Address address) {
    const auto freed = allocations_.extract(address);
    if (!freed) return invalid_value;
    munmap(freed.mapped().pages, freed.mapped().mapped);
    used_bytes_ -= freed.mapped().size;
    return success;
}

void* Machine::translate(Address address, Size size, int device) const {
    auto found = allocations_.upper_bound(address);
    if (found == allocations_.begin()) return nullptr;
    --found;
    if (found->second.owner != device && found->second.owner != host_owner) return nullptr;
    return address + size <= found->first + found->second.size ? std::bit_cast<void*>(address & ~device_bit)
                                                               : nullptr;
}

Stream& Machine::stream_of(Handle stream) {
    static std::map<int, Stream> defaults;
    return stream != nullptr ? *static_cast<Stream*>(stream) : defaults[current().back()];
}

Result Machine::enqueue(Handle stream, Work work) {
    Stream& target = stream_of(stream);
    if (target.captured) {
        target.captured->push_back(std::move(work));
    } else {
        target.queue.push_back(std::move(work));
    }
    return success;
}

Result Machine::advance(Stream& stream, const std::function<bool()>& is_needed) {
    if (stream.captured) return capture_unsupported;
    for (; fatal_ == success && !stream.queue.empty() && is_needed(); stream.queue.pop_front())
        fatal_ = stream.queue.front()();
    return fatal_;
}

Result Machine::launch(const Module& module, StandInIndex grid, unsigned threads, void** parameters,
                       Handle stream) {
    const bool fits = grid.x > 0 && grid.y > 0 && grid.y <= 65'535 && threads > 0 &&
                      threads <= module.most_threads && Size{grid.x} * threads <= UINT32_MAX &&
                      module.parameter_sizes.size() * sizeof(Address) <= 4096 &&
                      module.shared.size() <= most_shared_bytes;
    if (!fits) return invalid_value;
    std::vector<Address> values(module.parameter_sizes.size());
    for (std::size_t i = 0; i < values.size(); ++i)
        std::memcpy(&values[i], parameters[i], module.parameter_sizes[i]);
    return enqueue(
        stream, [=, this, entry = module.entry, shared = module.shared, device = current().back()]() mutable {
            std::vector<void*> slots;
            slots.reserve(values.size());
            for (Address& value : values) slots.push_back(&value);
            StandInLaunch one{.parameters = slots.data(), .grid = grid, .translate = translate_for_kernel};
            has_bad_address = false;
            running_device = device;
            // Backwards, since no order is promised.
            for (Size block = Size{grid.x} * grid.y; block-- > 0;) {
                one.block = {static_cast<unsigned>(block % grid.x), static_cast<unsigned>(block / grid.x)};
                std::ranges::fill(shared, pattern);
                if (!run_block(entry, one, threads, warp)) return launch_failed;
            }
            return has_bad_address ? illegal_address : success;
        });
}

}  // namespace stand_in
