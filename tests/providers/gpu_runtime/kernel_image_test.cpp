#include "gpu_runtime/kernel_image.hpp"

#include <catch2/catch_test_macros.hpp>

#include "codegen/saved_program.hpp"
#include "common/release.hpp"

namespace backplane::gpu_runtime {
namespace {

TEST_CASE("a kernel that another release saved is refused, even in the same format") {
    std::vector<std::byte> bytes = serialize_image({.architecture = "sm_90"});
    CHECK(deserialize_image(bytes, {}).architecture == "sm_90");

    const std::string release = this_release();
    const auto place = std::ranges::search(bytes, std::as_bytes(std::span(release)));
    REQUIRE_FALSE(place.empty());
    place.front() = std::byte{'x'};
    bytes.resize(bytes.size() - sizeof(std::uint64_t));  // The checksum.
    try {
        deserialize_image(codegen::seal({bytes}), {});
        FAIL("it was read");
    } catch (const Error& error) {
        CHECK(error.code() == ErrorCode::incompatible_version);
    }
}

}  // namespace
}  // namespace backplane::gpu_runtime
