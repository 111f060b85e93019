#pragma once

#include <csignal>

namespace backplane::cli {

/// Thrown once work has been cancelled by Ctrl-C. It is no `std::exception`, so only `main` catches it.
struct Interrupted {};

/// While it lives, the first Ctrl-C only asks work to end, so that a driver can stop in good order. A second
/// ends the process as usual.
class InterruptionRequest {
public:
    InterruptionRequest();
    InterruptionRequest(const InterruptionRequest&) = delete;
    InterruptionRequest& operator=(const InterruptionRequest&) = delete;
    ~InterruptionRequest();

    /// Any thread may call it.
    static bool is_made();

private:
    struct sigaction previous_{};
};

}  // namespace backplane::cli
