#include <cstdio>

#include <backplane/error.hpp>

#include "command_line.hpp"
#include "interruption.hpp"
#include "terminal.hpp"

int main(int count, char** words) {
    using namespace backplane::cli;
    constexpr int status_failure = 1;
    constexpr int status_wrong_usage = 2;
    try {
        const bool agrees = parse_command_line(count, words)();
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            backplane::fail(backplane::ErrorCode::io_failed, "cannot write to standard output");
        return agrees ? 0 : status_failure;
    } catch (const WrongUsage& error) {
        print_message("error", error.what());
        return status_wrong_usage;
    } catch (const Interrupted&) {
        print_message("error", "cancelled");
        // Dying of the signal tells a shell to stop its script too.
        std::raise(SIGINT);
    } catch (const std::bad_alloc&) {
        print_message("error", "out of memory");
    } catch (const std::exception& error) {
        print_message("error", error.what());
    }
    return status_failure;
}
