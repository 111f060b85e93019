#pragma once

#include "tensors.hpp"

// What an input or output holds: a tensor, a sequence, or the nothing of an optional.

namespace backplane::cli {

struct NamedValue {
    std::string name;
    PortValue value;
};

/// Such as "f32[2, 3]", "a sequence of 2 tensors" or "absent".
std::string type_text(const PortValue& value);

/// Whether nothing but the elements could tell them apart.
bool have_same_types(const PortValue& first, const PortValue& second);

/// Sequences are compared tensor by tensor. The worst of them is described.
Comparison compare(const PortValue& actual, const PortValue& expected, Tolerance tolerance);

}  // namespace backplane::cli
