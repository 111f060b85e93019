#pragma once

#include <memory>

#include <backplane/c/operators.h>
#include <backplane/sdk/operator_library.hpp>

namespace backplane::core {

/// The C++ interface over a table of any size, which is copied. `owner` keeps `context` alive.
std::shared_ptr<OperatorLibrary> make_operators_proxy(const bp_operators_table& table, void* context,
                                                      std::shared_ptr<const void> owner);

}  // namespace backplane::core
