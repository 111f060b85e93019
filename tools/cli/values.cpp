#include "values.hpp"

#include "terminal.hpp"

namespace backplane::cli {

std::string type_text(const PortValue& value) {
    const std::vector<Tensor> tensors = value.tensors();
    if (value.kind() == PortValue::Kind::sequence)
        return "a sequence of " + counted(tensors.size(), "tensor");
    return tensors.empty() ? "absent" : type_text(tensors.front());
}

bool have_same_types(const PortValue& first, const PortValue& second) {
    return first.kind() == second.kind() &&
           std::ranges::equal(first.tensors(), second.tensors(), [](const Tensor& one, const Tensor& other) {
               return one.element() == other.element() && one.shape() == other.shape();
           });
}

Comparison compare(const PortValue& actual, const PortValue& expected, Tolerance tolerance) {
    std::vector<Tensor> computed = actual.tensors();
    for (Tensor& tensor : computed) {
        if (tensor.buffer().space == BP_MEMORY_DEVICE) tensor = tensor.to_host();
    }
    const std::vector<Tensor> wanted = expected.tensors();
    if (actual.kind() != expected.kind() || computed.size() != wanted.size()) {
        const std::string wanted_text =
            expected.kind() == PortValue::Kind::nothing ? "no value" : type_text(expected);
        return {std::numeric_limits<double>::infinity(),
                concatenate("is ", type_text(actual), ", but ", wanted_text, " was expected")};
    }
    if (actual.kind() == PortValue::Kind::tensor) return compare(computed.front(), wanted.front(), tolerance);
    Comparison whole;
    for (std::size_t i = 0; i < computed.size(); ++i) {
        const Comparison part = compare(computed[i], wanted[i], tolerance);
        if (!part.mismatch.empty() && (whole.mismatch.empty() || part.error > whole.error)) {
            whole.mismatch = concatenate("has a tensor at position ", i, " that ", part.mismatch);
        }
        whole.error = std::max(whole.error, part.error);
    }
    return whole;
}

}  // namespace backplane::cli
