#include "driver/device.hpp"

#include <cstring>

#include "driver/binary.hpp"

namespace npu {
namespace {

void transfer(std::span<const std::byte> from, std::span<std::byte> to) {
    if (from.size() > to.size()) {
        fail(ErrorCode::invalid_argument, "cannot copy ", from.size(), " bytes into ", to.size());
    }
    if (!from.empty()) std::memmove(to.data(), from.data(), from.size());
}

}  // namespace

Handle Device::allocate(std::uint64_t size) {
    const std::scoped_lock lock(memory_mutex_);
    if (size > free_bytes_) {
        fail(ErrorCode::out_of_memory, "cannot allocate ", size, " bytes: the NPU has ", free_bytes_, " of ",
             memory_bytes, " free. Use smaller inputs, or another device");
    }
    const Handle handle{++last_handle_};
    allocations_.emplace(handle, Allocation{std::make_unique_for_overwrite<std::byte[]>(size), size});
    free_bytes_ -= size;
    return handle;
}

void Device::free(Handle handle) noexcept {
    const std::scoped_lock lock(memory_mutex_);
    if (const auto freed = allocations_.extract(handle)) free_bytes_ += freed.mapped().size;
}

std::uint64_t Device::free_bytes() const {
    const std::scoped_lock lock(memory_mutex_);
    return free_bytes_;
}

void Device::write(std::span<const std::byte> from, const Range& to) {
    transfer(from, bytes_of(to));
}

void Device::read(const Range& from, std::span<std::byte> to) const {
    transfer(bytes_of(from), to);
}

void Device::copy(const Range& from, const Range& to) {
    transfer(bytes_of(from), bytes_of(to));
}

Executable Device::load(const Range& binary) const {
    Program program = decode(bytes_of(binary));
    const std::uint64_t size = program.area_bytes[weights_area];
    return {std::move(program), {binary.handle, binary.offset + binary.size - size, size}};
}

void Device::run(const Executable& executable, std::span<const Range> ranges, const Observer& observer) {
    const Program& program = executable.program;
    std::vector<std::span<std::byte>> areas{bytes_of(executable.weights)};
    for (const Range& range : ranges) areas.push_back(bytes_of(range));
    const auto holds = [](std::span<std::byte> area, std::uint64_t needed) { return area.size() >= needed; };
    if (!std::ranges::equal(areas, program.area_bytes, holds)) {
        fail(ErrorCode::invalid_argument,
             "the buffers do not have the number or the sizes that the program needs");
    }

    const std::scoped_lock lock(engine_mutex_);
    const std::uint64_t limit = watchdog_cycles;
    std::uint64_t cycles = 0;
    for (std::size_t index = 0; index < program.instructions.size(); ++index) {
        const auto start = std::chrono::steady_clock::now();
        const Counters counters = simulate(program.instructions[index], areas);
        observer(index, counters, std::chrono::steady_clock::now() - start);
        cycles += counters.cycles;
        if (limit != 0 && cycles > limit) {
            fail(ErrorCode::device_lost, "the watchdog stopped the program at instruction ", index,
                 ", after ", cycles, " simulated cycles. Raise the setting 'watchdog_cycles'");
        }
    }
}

std::span<std::byte> Device::bytes_of(const Range& range) const {
    if (range.size == 0) return {};
    const std::scoped_lock lock(memory_mutex_);
    const auto found = allocations_.find(range.handle);
    if (found == allocations_.end() || range.offset > found->second.size ||
        range.size > found->second.size - range.offset) {
        fail(ErrorCode::invalid_argument, "the buffer is not inside an allocation of this NPU");
    }
    return {found->second.bytes.get() + range.offset, range.size};
}

}  // namespace npu
