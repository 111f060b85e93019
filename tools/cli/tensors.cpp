#include "tensors.hpp"

#include <fmt/format.h>

#include <backplane/storage_codes.hpp>

namespace backplane::cli {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <typename T>
double distance(T first, T second) {
    if constexpr (std::is_integral_v<T>) {
        // Subtracting before converting keeps neighbours beyond 2^53 apart.
        return static_cast<double>(static_cast<std::uint64_t>(std::max(first, second)) -
                                   static_cast<std::uint64_t>(std::min(first, second)));
    } else {
        const auto left = static_cast<double>(first);
        const auto right = static_cast<double>(second);
        if (left == right || (std::isnan(left) && std::isnan(right))) return 0;
        return std::isfinite(left) && std::isfinite(right) ? std::abs(left - right) : infinity;
    }
}

std::string position_text(std::size_t index, const Sizes& shape) {
    Sizes position(shape.size());
    auto rest = static_cast<std::int64_t>(index);
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        position[axis] = rest % shape[axis];
    return list_text(position);
}

struct Differences {
    double largest = 0;
    double largest_expected = 0;
    std::size_t out_of_tolerance = 0;
    std::size_t worst = 0;  ///< Of those out of tolerance.
};

template <typename T>
Differences differences(const T* actual, std::span<T> expected, Tolerance tolerance) {
    Differences found;
    double worst_distance = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        const auto value = static_cast<double>(expected[i]);
        const double magnitude = std::isfinite(value) ? std::abs(value) : 0;
        const double apart = distance(actual[i], expected[i]);
        found.largest = std::max(found.largest, apart);
        found.largest_expected = std::max(found.largest_expected, magnitude);
        const double allowed =
            std::is_integral_v<T> ? 0 : tolerance.absolute + (tolerance.relative * magnitude);
        if (apart <= allowed && apart != infinity) continue;
        ++found.out_of_tolerance;
        if (apart > worst_distance) {
            worst_distance = apart;
            found.worst = i;
        }
    }
    return found;
}

template <typename T>
Tensor decoded_as(const Tensor& tensor) {
    const DataType type = tensor.element();
    const std::span<const std::byte> bytes = tensor.bytes();
    std::vector<T> numbers(tensor.element_count());
    for (std::size_t i = 0; i < numbers.size(); ++i)
        numbers[i] = static_cast<T>(value_of_code(type, code_at(bytes, type, i)));
    return Tensor::of(tensor.shape(), std::move(numbers));
}

}  // namespace

Tensor decoded(const Tensor& tensor) {
    if (!is_storage_only(tensor.element())) return tensor;
    return is_floating(tensor.element()) ? decoded_as<float>(tensor) : decoded_as<std::int8_t>(tensor);
}

std::string element_text(const Tensor& tensor, std::size_t index, std::optional<int> digits) {
    return visit_elements(tensor, [&]<typename T>(std::span<T> elements) {
        if constexpr (std::is_integral_v<T>) {
            if (tensor.element() == DataType::boolean) return fmt::to_string(elements[index] != 0);
            return fmt::to_string(elements[index]);
        } else {
            using Shown = std::conditional_t<std::same_as<T, double>, double, float>;
            const auto value = static_cast<Shown>(static_cast<double>(elements[index]));
            return digits ? fmt::format("{:.{}g}", value, *digits) : fmt::to_string(value);
        }
    });
}

Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
    if (actual.element() != expected.element() || actual.shape() != expected.shape()) {
        return {infinity, fmt::format("is {}, but {} was expected", type_text(actual), type_text(expected))};
    }
    const Tensor numbers = decoded(actual);
    const void* computed = numbers.bytes().data();
    const Differences found = visit_elements(expected, [&]<typename T>(std::span<T> elements) {
        return differences(static_cast<const T*>(computed), elements, tolerance);
    });
    Comparison result{found.largest / (found.largest_expected == 0 ? 1 : found.largest_expected), {}};
    if (found.out_of_tolerance > 0) {
        result.mismatch = fmt::format("differs in {} of {} elements, most at {}: {}, but {} was expected",
                                      found.out_of_tolerance, expected.element_count(),
                                      position_text(found.worst, expected.shape()),
                                      element_text(actual, found.worst), element_text(expected, found.worst));
    }
    return result;
}

}  // namespace backplane::cli
