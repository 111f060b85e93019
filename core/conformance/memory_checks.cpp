#include "conformance/groups.hpp"
#include "conformance/workload.hpp"
#include "isolation/isolation.hpp"

namespace backplane::core::conformance {
namespace {

constexpr auto odd_sizes = std::to_array<std::size_t>({1, 2, 3, 7, 64, 255, 256, 257, 4099, 70001});

/// Ends with an error unless a buffer of `size` bytes keeps what it is given.
void expect_usable(Rig& rig, std::size_t size = 1001) {
    const Bytes bytes = random_bytes(size, rig.random());
    expect_same_bytes(GuardedBuffer(rig.memory(), bytes).read("a buffer"), bytes, "a copy there and back");
}

void check_alignment(Rig& rig) {
    std::vector<OwnedBuffer> held;
    for (std::uint64_t alignment = 1; alignment <= 4096; alignment *= 2) {
        for (const std::uint64_t size : {1, 24, 1000, 4099}) {
            during(concatenate("allocating ", size, " bytes aligned to ", alignment), [&] {
                const DeviceBuffer buffer = *held.emplace_back(allocate(rig.memory(), size, alignment));
                expect(buffer.size >= size, "the buffer has ", buffer.size, " bytes");
                expect(buffer.alignment >= alignment, "the buffer is aligned to ", buffer.alignment);
                expect(buffer.space == rig.memory().space(),
                       "the buffer is not in the device's memory space");
                expect(buffer.space == BP_MEMORY_HOST || buffer.device == rig.device().index,
                       "the buffer is of device index ", buffer.device);
                if (!is_host_accessible(buffer)) return;
                const auto excess = reinterpret_cast<std::uintptr_t>(host_address(buffer)) % alignment;
                expect(excess == 0, "its address is ", excess, " beyond a multiple of that");
            });
        }
    }
}

void check_zero_size(Rig& rig) {
    during("allocating no bytes", [&] {
        const OwnedBuffer first = allocate(rig.memory(), 0);
        const Bytes bytes = random_bytes(100, rig.random());
        const GuardedBuffer neighbour(rig.memory(), bytes);
        allocate(rig.memory(), 0);
        expect_usable(rig);
        expect_same_bytes(neighbour.read("a buffer"), bytes, "the buffer that was allocated next");
    });
}

void check_overlap(Rig& rig) {
    constexpr std::size_t live = 24;
    std::vector<std::pair<OwnedBuffer, Bytes>> buffers(live);
    // Buffers come and go, so that memory is reused.
    for (int round = 0; round < 4; ++round) {
        for (auto& [buffer, bytes] : buffers) {
            if (buffer && rig.random()() % 2 == 0) continue;
            buffer.reset();
            bytes = random_bytes(odd_sizes.at(rig.random()() % odd_sizes.size()), rig.random());
            buffer = allocate(rig.memory(), bytes.size());
            rig.memory().copy_to_device(bytes, range_of(*buffer, 0, bytes.size()), nullptr);
        }
        for (const auto& [buffer, bytes] : buffers) {
            Bytes found(bytes.size());
            rig.memory().copy_from_device(range_of(*buffer, 0, bytes.size()), found, nullptr);
            expect_same_bytes(found, bytes,
                              "a buffer does not hold what it was given while others were written");
        }
    }
}

/// Copies random bytes of each size with `copy`, which gives all of a target that has room to spare.
void check_copies(Rig& rig, const std::function<Bytes(const Bytes& source, const Bytes& target)>& copy) {
    for (const std::size_t size : odd_sizes) {
        for (const std::size_t spare : {0, 9}) {
            during(concatenate("copying ", size, " bytes into ", size + spare, " at an offset"), [&] {
                const Bytes source = random_bytes(size, rig.random());
                Bytes target = random_bytes(size + spare, rig.random());
                const Bytes found = copy(source, target);
                std::ranges::copy(source, target.begin());
                expect_same_bytes(found, target, "the target");
            });
        }
    }
}

void check_copy_to_device(Rig& rig) {
    check_copies(rig, [&](const Bytes& source, const Bytes& target) {
        const GuardedBuffer to(rig.memory(), target);
        const GuardedBuffer from(rig.memory(), source, std::byte{0xc3}, Placement::caller);
        rig.memory().copy_to_device({host_address(from.range()), source.size()}, to.range(), nullptr);
        return to.read("the target");
    });
}

void check_copy_from_device(Rig& rig) {
    check_copies(rig, [&](const Bytes& source, const Bytes& target) {
        const GuardedBuffer from(rig.memory(), source, std::byte{0xc3});
        const Bytes guard = random_bytes(range_alignment + 1, rig.random());
        Bytes host = guard;
        host.insert(host.end(), target.begin(), target.end());
        host.insert(host.end(), guard.begin(), guard.end());
        const auto to = std::span(host).subspan(guard.size(), target.size());
        rig.memory().copy_from_device(from.range(), to, nullptr);
        expect_same_bytes(std::span(host).first(guard.size()), guard, "the host's memory before the target");
        expect_same_bytes(std::span(host).last(guard.size()), guard, "the host's memory after the target");
        return Bytes(to.begin(), to.end());
    });
}

void check_copy_between(Rig& rig) {
    check_copies(rig, [&](const Bytes& source, const Bytes& target) {
        const GuardedBuffer from(rig.memory(), source, std::byte{0xc3});
        const GuardedBuffer to(rig.memory(), target);
        if (!rig.memory().are_compatible(from.range(), to.range()))
            skip("its buffers cannot be used together");
        rig.memory().copy_between(from.range(), to.range(), nullptr);
        expect_same_bytes(from.read("the source"), source, "the source was changed");
        return to.read("the target");
    });
}

void check_import(Rig& rig) {
    // A multiple of every common page size.
    struct alignas(65536) Pages {
        std::array<std::byte, 65536> bytes;
    };
    const auto pages = std::make_unique<Pages>();
    const std::span<std::byte> memory = pages->bytes;
    const Bytes first = random_bytes(memory.size(), rig.random());
    const Bytes second = random_bytes(memory.size(), rig.random());
    DeviceBuffer buffer{};
    if (const auto error = error_of([&] { buffer = rig.memory().import_host_memory(memory); })) {
        expect(error->code() == ErrorCode::unsupported, "importing failed: ", error->what());
        skip(error->what());
    }
    std::shared_ptr<const DeviceBuffer> held(&buffer,
                                             [&](const DeviceBuffer* own) { rig.memory().free(*own); });
    expect(buffer.space == BP_MEMORY_SHARED, "the buffer is not in shared memory");
    expect(buffer.device == rig.device().index, "the buffer is of device index ", buffer.device);
    expect(host_address(buffer) == memory.data() && buffer.size >= memory.size(),
           "the buffer is not the memory that was imported");

    std::ranges::copy(first, memory.begin());
    Bytes found(memory.size());
    rig.memory().copy_from_device(range_of(buffer, 0, memory.size()), found, nullptr);
    expect_same_bytes(found, first, "the device does not see what the host has written");
    rig.memory().copy_to_device(second, range_of(buffer, 0, memory.size()), nullptr);
    held.reset();
    expect_same_bytes(memory, second, "the host does not see what the device has written");
}

/// Allocates pieces until none is left, frees them, and says how many there were.
std::uint64_t count_pieces(Rig& rig, std::uint64_t total, std::uint64_t piece) {
    std::vector<OwnedBuffer> held;
    std::optional<Error> error;
    while (!error) {
        expect(held.size() * piece <= total, "it gave ", held.size() * piece, " bytes of a total of ", total);
        error = error_of([&] { held.push_back(allocate(rig.memory(), piece)); });
    }
    expect(error->code() == ErrorCode::out_of_memory,
           "when the memory is full, the error's code is not out_of_memory: ", error->what());
    return held.size();
}

void check_exhaustion(Rig& rig) {
    // The last two wrap if they are rounded up.
    for (const std::uint64_t size : {std::uint64_t{1} << 60U, UINT64_MAX - 100, UINT64_MAX}) {
        const auto error = error_of([&] { allocate(rig.memory(), size); });
        expect(error.has_value(), "allocating ", size, " bytes succeeded");
        expect(error->code() == ErrorCode::out_of_memory, "allocating ", size,
               " bytes failed with a code other than out_of_memory: ", error->what());
        during("after a request that was too large", [&] { expect_usable(rig); });
    }
    // A larger memory might be the host's.
    constexpr std::uint64_t most_filled = std::uint64_t{256} << 20U;
    const std::uint64_t total = rig.memory().info().total_bytes.value_or(UINT64_MAX);
    if (total > most_filled) return;
    const std::uint64_t piece = std::max(total / 16, range_alignment);
    const std::uint64_t first = count_pieces(rig, total, piece);
    const std::uint64_t again = count_pieces(rig, total, piece);
    expect(again >= first, "the memory held ", first, " buffers of ", piece, " bytes, but only ", again,
           " once those were freed");
    during("after the memory was full", [&] { expect_usable(rig); });
}

std::uint64_t allocated_bytes(const Rig& rig) {
    const std::optional<std::uint64_t> bytes = rig.memory().info().allocated_bytes;
    if (!bytes) skip("it does not report its allocated bytes");
    return *bytes;
}

/// The first cycle may fill caches.
void expect_no_growth(const Rig& rig, const std::function<void()>& cycle) {
    constexpr int cycles = 2;
    cycle();
    const std::uint64_t before = allocated_bytes(rig);
    for (int i = 0; i < cycles; ++i) cycle();
    const std::uint64_t after = allocated_bytes(rig);
    expect(after <= before, "the allocated bytes grew from ", before, " to ", after, " in ", cycles,
           " cycles that gave everything back");
}

void check_buffer_leaks(Rig& rig) {
    expect_no_growth(rig, [&] {
        std::vector<OwnedBuffer> held{allocate(rig.memory(), 0)};
        for (const std::size_t size : odd_sizes) held.push_back(allocate(rig.memory(), size));
    });
}

void check_kernel_leaks(Rig& rig) {
    for_each_workload(rig, [&](Proven& work) {
        expect_no_growth(rig, [&] {
            run_rightly(rig, *rig.compile(work.trial.graph), work.trial.graph, work.sample, rig.services());
        });
    });
}

void check_weight_leaks(Rig& rig) {
    if (rig.is_isolated()) skip("an isolated plugin holds only copies of the weights");
    std::vector<std::weak_ptr<const WeightStorage>> weights;
    for_each_workload(rig, [&](Proven& work) {
        for (const Node& node : work.trial.graph.nodes) {
            if (node.weight) weights.emplace_back(node.weight);
        }
    });
    if (weights.empty()) skip("it takes no constants");
    const auto count_held = [&] {
        return std::ranges::count_if(weights, [](const auto& weight) { return !weight.expired(); });
    };
    // A provider may keep weights for its later kernels.
    if (count_held() > 0) rig.reopen();
    expect(count_held() == 0, count_held(), " of ", weights.size(),
           " weight handles are still held after their kernels and the provider are gone");
}

void expect_consistent(const MemoryInfo& info, std::uint64_t held) {
    using Figure = std::optional<std::uint64_t>;
    const auto expect_at_most = [](const char* lesser, Figure low, const char* greater, Figure high) {
        if (low && high)
            expect(*low <= *high, lesser, " (", *low, ") is more than ", greater, " (", *high, ')');
    };
    expect_at_most("what is in use", held, "allocated_bytes", info.allocated_bytes);
    expect_at_most("what is in use", held, "peak_allocated_bytes", info.peak_allocated_bytes);
    expect_at_most("allocated_bytes", info.allocated_bytes, "peak_allocated_bytes",
                   info.peak_allocated_bytes);
    expect_at_most("allocated_bytes", info.allocated_bytes, "total_bytes", info.total_bytes);
    expect_at_most("free_bytes", info.free_bytes, "total_bytes", info.total_bytes);
}

void check_totals(Rig& rig) {
    const MemoryInfo before = rig.memory().info();
    if (!before.total_bytes && !before.free_bytes && !before.allocated_bytes && !before.peak_allocated_bytes)
        skip("it reports no figures about its memory");
    expect_consistent(before, 0);
    constexpr std::uint64_t size = 70001;
    std::vector<OwnedBuffer> held;
    while (held.size() < 4) {
        held.push_back(allocate(rig.memory(), size));
        expect_consistent(rig.memory().info(), held.size() * size);
    }
    held.clear();
    expect_consistent(rig.memory().info(), 0);
}

template <auto check>
void on_its_own_memory(Rig& rig) {
    if (isolation::is_host_memory_of_a_child(rig.memory()))
        skip("under isolation, its buffers come from Backplane");
    check(rig);
}

}  // namespace

Checks memory_checks() {
    return {
        plain_check("memory/alignment", on_its_own_memory<check_alignment>),
        plain_check("memory/zero_size", on_its_own_memory<check_zero_size>),
        plain_check("memory/overlap", on_its_own_memory<check_overlap>),
        plain_check("memory/copy_to_device", on_its_own_memory<check_copy_to_device>),
        plain_check("memory/copy_from_device", on_its_own_memory<check_copy_from_device>),
        plain_check("memory/copy_between", on_its_own_memory<check_copy_between>),
        plain_check("memory/import", on_its_own_memory<check_import>),
        plain_check("memory/exhaustion", on_its_own_memory<check_exhaustion>),
        plain_check("memory/leaks/buffers", on_its_own_memory<check_buffer_leaks>),
        plain_check("memory/leaks/kernels", on_its_own_memory<check_kernel_leaks>),
        plain_check("memory/leaks/weights", check_weight_leaks),
        plain_check("memory/totals", on_its_own_memory<check_totals>),
    };
}

}  // namespace backplane::core::conformance
