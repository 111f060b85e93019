#pragma once

#include <string_view>

#include <backplane/error.hpp>

namespace backplane::core {

/// Runs a call into a provider. An error that it throws then reads "ACTIVITY DEVICE failed: ...".
template <typename Call>
auto blaming(std::string_view activity, std::string_view device, const Call& call) {
    try {
        return call();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
        fail(error.code(), activity, ' ', device, " failed: ", error.what());
    }
}

}  // namespace backplane::core
