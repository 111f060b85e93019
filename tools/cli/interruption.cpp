#include "interruption.hpp"

#include <atomic>

namespace backplane::cli {
namespace {

std::atomic<bool>& was_interrupted() {
    static constinit std::atomic<bool> flag = false;
    return flag;
}

}  // namespace

InterruptionRequest::InterruptionRequest() {
    sigaction(SIGINT, nullptr, &previous_);
    // A shell starts background jobs that way.
    if (previous_.sa_handler == SIG_IGN) return;
    struct sigaction action{};
    action.sa_handler = [](int) { was_interrupted() = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, nullptr);
}

InterruptionRequest::~InterruptionRequest() {
    sigaction(SIGINT, &previous_, nullptr);
}

bool InterruptionRequest::is_made() {
    return was_interrupted();
}

}  // namespace backplane::cli
