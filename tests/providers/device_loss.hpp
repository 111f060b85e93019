#pragma once

#include <cstdlib>
#include <functional>

#include "core/api/support.hpp"

namespace backplane::testing {

inline void check_fails_as_lost(const std::function<void()>& action) {
    try {
        action();
        FAIL_CHECK("it did not fail");
    } catch (const Error& error) {
        CHECK(error.code() == ErrorCode::device_lost);
        CHECK_THAT(error.what(), ContainsSubstring("the device was lost"));
    }
}

/// Has the stand-in for a driver fail one run, through the words in its `variable`, and then recover.
inline void check_loss_and_reopening(const Runtime& runtime, const std::string& device, const char* variable,
                                     const char* words) {
    const auto compile = [&] {
        return CompiledModel(runtime, sum_and_product(), {.devices = device, .no_fallback = true});
    };
    Context context(compile());
    CHECK(run_with(context, {1}, {2}) == Floats{3});
    setenv(variable, words, 1);
    check_fails_as_lost([&] { context.run(); });
    setenv(variable, "", 1);
    check_fails_as_lost([&] { context.run(); });

    Context reopened(compile());
    CHECK(run_with(reopened, {2}, {2}) == Floats{8});
    CHECK(runtime.open(device).statistics().operations == 1);
    check_fails_as_lost([&] { context.run(); });
}

}  // namespace backplane::testing
