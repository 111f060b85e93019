#pragma once

#include <chrono>
#include <optional>
#include <thread>

#include "isolation/spawn.hpp"
#include "support/log.hpp"

namespace backplane::core::isolation {

/// Looks after a kernel server's process. A thread sleeps until that logs or ends, so nothing is polled and
/// no zombie stays. Any thread may call any method.
class ChildProcess {
public:
    /// Neither is known if the host has its children reaped in some other way.
    struct Ending {
        std::optional<int> signal;
        std::optional<int> exit_status;
    };

    ChildProcess(Spawned spawned, Logger logger);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    /// Kills it.
    ~ChildProcess();

    /// Sends a number over the socket. If that fails, the process is killed.
    void announce(std::uint64_t number);
    /// Logs what has arrived, ahead of the thread that would.
    void flush_log();
    void kill() noexcept;

    [[nodiscard]] std::optional<Ending> ending() const;
    /// Waits for a second at most: a process that is stuck inside a driver may never end. True if it did.
    bool await_end() noexcept;

private:
    struct State;

    std::shared_ptr<State> state_;
    std::thread watcher_;
};

}  // namespace backplane::core::isolation
