// The same few thousand damaged inputs in every run. tools/fuzz looks further.

#include <catch2/catch_test_macros.hpp>

#include "fuzz/mutation.hpp"

namespace backplane::fuzz {
namespace {

/// Both outcomes must come up, or else the damage would be too much or too little to find anything.
void try_damaged_inputs(const Reader& reader, int count) {
    const std::vector<Bytes> seeds = reader.seeds();
    Random random(1);  // NOLINT(bugprone-random-generator-seed)
    int accepted = 0;
    for (int number = 0; number < count; ++number) {
        Bytes input = seeds.at(random() % seeds.size());
        for (std::size_t changes = 1 + (random() % 2); changes > 0; --changes) {
            if (reader.is_protobuf && random() % 4 != 0) {
                mutate_protobuf(input, seeds[random() % seeds.size()], random);
            } else {
                mutate_bytes(input, random);
            }
        }
        INFO("input " << number);
        accepted += accepts(reader, input) ? 1 : 0;
    }
    CHECK(accepted > count / 100);
    CHECK(accepted < count);
}

}  // namespace

TEST_CASE("damaged models run or are refused") {
    try_damaged_inputs(models, 3000);
    try_damaged_inputs(models_on_cpu, 200);
}

TEST_CASE("damaged tensor files are read whole or refused") {
    try_damaged_inputs(tensor_files, 5000);
}

TEST_CASE("damaged manifests and settings are read or refused") {
    try_damaged_inputs(manifests, 2000);
}

TEST_CASE("damaged compiled files load and save again, or are refused") {
    try_damaged_inputs(compiled_files, 2000);
}

TEST_CASE("damaged files of the cache are read or passed over") {
    try_damaged_inputs(cache_entries, 2000);
}

TEST_CASE("damaged messages of a kernel server are read or refused") {
    try_damaged_inputs(messages, 5000);
}

}  // namespace backplane::fuzz
