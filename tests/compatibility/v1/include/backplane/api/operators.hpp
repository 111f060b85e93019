#pragma once

#include <backplane/api/runtime.hpp>
#include <backplane/sdk/export_operators.hpp>
#include <backplane/sdk/operators.hpp>

namespace backplane {

namespace detail {

inline OperatorLibrary* library_at(void* context) {
    return static_cast<OperatorLibrary*>(context);
}

}  // namespace detail

/// Adds custom operators and fusion rules for what is compiled from now on. They come before those of
/// plugins.
inline void add_operators(const Runtime& runtime, Operators operators) {
    static constexpr bp_operators_table table = detail::exported::operators_table<detail::library_at>();
    const bp_loan loan{static_cast<OperatorLibrary*>(new Operators(std::move(operators))),
                       [](void* library) { delete detail::library_at(library); }};
    call_checked(bp_runtime_add_operators, runtime.get(), &table, loan);
}

}  // namespace backplane
