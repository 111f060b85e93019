#include "conformance/expected.hpp"

#include <charconv>
#include <cmath>

#include "verify/distance.hpp"

namespace backplane::core::conformance {
namespace {

std::span<const std::byte> bytes_at(const HostTensor& tensor, std::int64_t index) {
    const std::size_t size = size_of(tensor.element);
    return tensor.elements->bytes().subspan(index * size, size);
}

std::string element_text(const HostTensor& tensor, std::int64_t index) {
    if (tensor.element == DataType::boolean)
        return concatenate(std::to_integer<int>(bytes_at(tensor, index)[0]));
    std::array<char, 32> text{};
    char* end = text.data();
    with_wide_type(tensor.element, [&]<typename Wide>(Wide number) {
        load<Wide>(tensor.view(), index, {&number, 1});
        const bool is_short = is_floating(tensor.element) && tensor.element != DataType::f64;
        end = is_short ? std::to_chars(end, end + text.size(), static_cast<float>(number)).ptr
                       : std::to_chars(end, end + text.size(), number).ptr;
    });
    return {text.data(), end};
}

bool agrees(double actual, double wanted, double slack, const Expected& expected) {
    if (std::isnan(actual) || std::isnan(wanted)) return std::isnan(actual) && std::isnan(wanted);
    const bool has_the_sign = std::signbit(actual) == std::signbit(wanted);
    if (actual == wanted) return has_the_sign || expected.sameness == Sameness::value;
    if (std::isinf(wanted)) return false;
    const bool may_overflow = slack > 0 && std::abs(wanted) + slack >= expected.greatest;
    if (may_overflow && has_the_sign && std::abs(actual) >= expected.greatest) return true;
    return std::isfinite(actual) && std::abs(actual - wanted) <= slack;
}

double slack_at(const Expected& expected, std::int64_t index) {
    return expected.slack.empty() ? 0 : expected.slack[index];
}

Integers wrong_elements(const HostTensor& actual, const Expected& expected) {
    Integers wrong;
    if (std::ranges::equal(actual.elements->bytes(), expected.tensor.elements->bytes())) return wrong;
    const std::int64_t count = element_count(actual.sizes);
    if (!is_floating(actual.element) || expected.sameness == Sameness::bits) {
        for (std::int64_t i = 0; i < count; ++i) {
            if (!std::ranges::equal(bytes_at(actual, i), bytes_at(expected.tensor, i))) wrong.push_back(i);
        }
        return wrong;
    }
    const std::vector<double> found = load_all<double>(actual.view());
    const std::vector<double> wanted = load_all<double>(expected.tensor.view());
    for (std::int64_t i = 0; i < count; ++i) {
        if (!agrees(found[i], wanted[i], slack_at(expected, i), expected)) wrong.push_back(i);
    }
    return wrong;
}

void expect_agreement(const HostTensor& actual, const Expected& expected) {
    const Integers wrong = wrong_elements(actual, expected);
    if (wrong.empty()) return;
    const std::int64_t first = wrong.front();
    std::string message =
        concatenate("element ", list_text(position_of(first, actual.sizes)), " of ", expected.name, " is ",
                    element_text(actual, first), ", but should be ", element_text(expected.tensor, first));
    if (slack_at(expected, first) > 0 && std::isfinite(slack_at(expected, first)))
        message += concatenate(" to within ", slack_at(expected, first));
    for (std::size_t i = 0; i < expected.operands.size(); ++i)
        message += (i == 0 ? " for " : " and ") + element_text(expected.operands[i], first);
    fail(ErrorCode::mismatch, message, " (", wrong.size(), " wrong in ", actual.element,
         list_text(actual.sizes), ')');
}

}  // namespace

void expect_agreement(const HostTensors& actual, const std::vector<Expected>& expected) {
    for (std::size_t i = 0; i < expected.size(); ++i) expect_agreement(actual.at(i), expected[i]);
}

void expect_same_bits(const HostTensors& actual, const HostTensors& expected) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
        expect_agreement(
            actual.at(i),
            {.name = concatenate("output ", i), .tensor = expected[i], .sameness = Sameness::bits});
    }
}

}  // namespace backplane::core::conformance
