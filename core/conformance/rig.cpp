#include "conformance/rig.hpp"

namespace backplane::core::conformance {
namespace {

struct Skipped final : std::runtime_error {
    using std::runtime_error::runtime_error;
};

}  // namespace

Rig::Rig(const Subject& subject) : subject_(subject), device_(subject.device), random_(subject.seed) {
    reopen();
}

void Rig::reopen() {
    provider_.reset();
    during("opening the device", [&] {
        provider_ = subject_.open();
        device_.capability = provider_->capability();
    });
}

std::unique_ptr<CustomKernel> Rig::compile(const Graph& subgraph) const {
    std::unique_ptr<CustomKernel> kernel;
    during("the device takes it, but cannot compile it", [&] {
        kernel = provider_->compile(subgraph, options(), services());
        expect(kernel != nullptr, "it gave no kernel");
    });
    return kernel;
}

void skip(const std::string& reason) {
    throw Skipped(reason);
}

void during(const std::string& circumstance, const std::function<void()>& work) {
    if (const auto error = error_of(work)) fail(error->code(), circumstance, ": ", error->what());
}

std::optional<Error> error_of(const std::function<void()>& work) {
    try {
        work();
    } catch (const Error& error) {
        return error;
    }
    return std::nullopt;
}

Outcome outcome_of(const Subject& subject, const std::function<Outcome(Rig&)>& check) {
    try {
        Rig rig(subject);
        return check(rig);
    } catch (const Skipped& skipped) {
        return {Outcome::Result::skipped, skipped.what()};
    } catch (const Error& error) {
        return {Outcome::Result::wrong, error.what()};
    }
}

Bytes random_bytes(std::size_t count, Random& random) {
    Bytes bytes(count);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    return bytes;
}

void expect_same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected,
                       const std::string& what) {
    const auto [found, wanted] = std::ranges::mismatch(actual, expected);
    if (found == actual.end() || wanted == expected.end()) return;
    fail(ErrorCode::mismatch, what, ": byte ", found - actual.begin(), " of ", actual.size(), " is ",
         std::to_integer<int>(*found), ", not ", std::to_integer<int>(*wanted));
}

}  // namespace backplane::core::conformance
