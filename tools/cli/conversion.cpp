#include "conversion.hpp"

#include <functional>

namespace backplane::cli {
namespace {

/// Holds every number of every element type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= std::numeric_limits<std::uint64_t>::digits);

template <typename T>
Exact exact(T number) {
    if constexpr (std::is_arithmetic_v<T>) {
        return number;
    } else {
        return static_cast<double>(number);
    }
}

/// Zero for what is outside an integer type.
template <typename T>
T nearest(Exact number) {
    if constexpr (std::is_integral_v<T>) {
        const bool fits =
            number >= exact(std::numeric_limits<T>::min()) && number <= exact(std::numeric_limits<T>::max());
        return fits ? static_cast<T>(number) : T{};
    } else {
        return static_cast<T>(static_cast<double>(number));
    }
}

}  // namespace

Conversion convert(const Tensor& tensor, DataType element) {
    using Reader = std::function<Exact(std::size_t)>;
    const Reader read = visit_elements(tensor, [](auto elements) -> Reader {
        return [elements](std::size_t index) { return exact(elements[index]); };
    });
    const bool may_round = is_floating(tensor.element()) && is_floating(element);
    Conversion result{Tensor::allocate(element, tensor.shape())};
    visit_elements(result.tensor, [&]<typename T>(std::span<T> elements) {
        for (std::size_t i = 0; i < elements.size(); ++i) {
            const Exact given = read(i);
            elements[i] = nearest<T>(given);
            const Exact kept = exact(elements[i]);
            if (kept == given && (element != DataType::boolean || kept <= 1)) continue;
            if (!may_round || std::isinf(kept)) {
                fail(ErrorCode::invalid_argument, element, " cannot hold element ", i, ", which is ",
                     element_text(tensor, i));
            }
            result.is_rounded = result.is_rounded || !std::isnan(given);
        }
    });
    return result;
}

}  // namespace backplane::cli
