// libFuzzer's entry points. tools/fuzz sets the variables.

#include <cstdlib>
#include <iostream>

#include <backplane/error.hpp>

#include "fuzz/mutation.hpp"
#include "replaced_new.hpp"

/// A model may ask for any amount, and must then get an error.
void* backplane::testing::allocate(std::size_t size, std::size_t alignment) noexcept {
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
}

void backplane::testing::deallocate(void* memory) noexcept {
    std::free(memory);
}

namespace backplane::fuzz {
namespace {

const Reader* reader = nullptr;

Input input_at(const std::uint8_t* data, std::size_t size) {
    return std::as_bytes(std::span(data, size));
}

std::size_t mutated(Input input, Input donor, std::span<std::uint8_t> out, unsigned seed) {
    Random random(seed);
    Bytes message(input.begin(), input.end());
    mutate_protobuf(message, donor, random);
    message.resize(std::min(message.size(), out.size()));
    std::ranges::copy(message, std::as_writable_bytes(out).begin());
    return message.size();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) try {
    const char* name = secure_getenv("FUZZ_READER");
    reader = &reader_named(name != nullptr ? name : "");
    const char* corpus = secure_getenv("FUZZ_CORPUS");
    if (corpus == nullptr || !std::filesystem::create_directories(corpus)) return 0;
    for (int number = 0; const Bytes& seed : reader->seeds())
        write_file(concatenate(corpus, "/seed-", number++), seed);
    return 0;
} catch (const Error& error) {
    std::cerr << error.what() << '\n';
    std::_Exit(2);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    accepts(*reader, input_at(data, size));
    return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
    if (!reader->is_protobuf || seed % 4 == 0) return LLVMFuzzerMutate(data, size, room);
    return mutated(input_at(data, size), {}, {data, room}, seed);
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* donor,
                                      std::size_t donor_size, std::uint8_t* out, std::size_t room,
                                      unsigned seed) {
    return mutated(input_at(data, size), input_at(donor, donor_size), {out, room}, seed);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace backplane::fuzz
