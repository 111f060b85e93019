#include "tpu/options.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace backplane::tpu {
namespace {

using Catch::Matchers::EndsWith;

Options with_option(const std::string& key, const std::string& value) {
    return Options(CompilationOptions{.provider_options = {{key, value}}});
}

TEST_CASE("a misspelt option or value is answered with the right one") {
    CHECK_THROWS_WITH(with_option("replcas", "2"), EndsWith("Did you mean 'replicas'?"));
    CHECK_THROWS_WITH(with_option("save", "memry"), EndsWith("Did you mean 'memory'?"));
}

}  // namespace
}  // namespace backplane::tpu
