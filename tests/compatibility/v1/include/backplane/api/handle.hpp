#pragma once

#include <memory>

#include <backplane/backplane.h>
#include <backplane/boundary.hpp>

namespace backplane::detail {

template <auto release>
struct Release {
    void operator()(auto* handle) const noexcept { release(handle); }
};

template <typename Object, auto release>
using UniqueHandle = std::unique_ptr<Object, Release<release>>;

/// Calls the C function `entry(arguments..., &result, error)` and returns that result.
template <typename Result, typename Entry, typename... Arguments>
Result receive(const Entry& entry, Arguments... arguments) {
    Result result{};
    call_checked(entry, arguments..., &result);
    return result;
}

/// A loan that holds `owner` until it ends.
inline bp_loan loan_from(std::shared_ptr<const void> owner) {
    if (!owner) return {};
    using Owner = std::shared_ptr<const void>;
    return {new Owner(std::move(owner)), [](void* held) { delete static_cast<Owner*>(held); }};
}

}  // namespace backplane::detail
