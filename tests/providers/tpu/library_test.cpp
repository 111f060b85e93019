#include "tpu/library.hpp"

#include <fstream>

#include <catch2/catch_test_macros.hpp>
#include <unistd.h>

#include "temporary_folder.hpp"

namespace backplane::tpu {
namespace {

TEST_CASE("a TPU is told from its maker's other PCI devices") {
    const testing::TemporaryFolder folder;
    const std::filesystem::path bus = folder.path / "devices";
    const auto plug_in = [&](const char* address, const char* vendor, const char* device) {
        std::filesystem::create_directories(bus / address);
        std::ofstream(bus / address / "vendor") << vendor << '\n';
        std::ofstream(bus / address / "device") << device << '\n';
    };
    CHECK_FALSE(has_tpu(bus));
    plug_in("0000:00:01.0", "0x1ae0", "0x0042");
    plug_in("0000:00:02.0", "0x8086", "0x0063");
    CHECK_FALSE(has_tpu(bus));
    plug_in("0000:00:03.0", "0x1ae0", "0x0063");
    CHECK(has_tpu(bus));
}

}  // namespace
}  // namespace backplane::tpu
