#pragma once

#include <backplane/sdk/operators.hpp>

// Operators of the domain "backplane.exact". Each is a decomposition into integer primitives.

namespace exact {

void add_padic_operators(backplane::Operators& operators);
void add_sheaf_operators(backplane::Operators& operators);

}  // namespace exact
