#pragma once

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <backplane/sdk.hpp>

namespace flawed {

using namespace backplane;

/// Whether the variable STAND_IN_FAULT names this fault.
inline bool has(std::string_view fault) {
    static const char* const planted = std::getenv("STAND_IN_FAULT");
    return planted != nullptr && fault == planted;
}

/// Plants the faults "crash_in_PLACE", "abort_in_PLACE", "exit_in_PLACE", "hang_in_PLACE" and
/// "print_in_PLACE".
inline void pass_through(const std::string& place) {
    if (has("crash_in_" + place)) std::raise(SIGSEGV);
    if (has("abort_in_" + place)) {
        std::fputs("assertion failed: ring != NULL\n", stderr);
        std::abort();
    }
    if (has("exit_in_" + place)) std::_Exit(EXIT_SUCCESS);
    while (has("hang_in_" + place)) std::this_thread::sleep_for(std::chrono::seconds(1));
    if (has("print_in_" + place)) std::printf("{\"driver\": \x1b[2J%s\n", place.c_str());
}

}  // namespace flawed
