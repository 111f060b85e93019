#include "isolation/child_process.hpp"

#include <condition_variable>
#include <csignal>

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "isolation/protocol.hpp"

namespace backplane::core::isolation {
namespace {

/// Signals are the host's business, so they must not land on a thread that it does not know.
std::thread start_without_signals(std::function<void()> body) {
    struct Blocked {
        sigset_t before{};
        Blocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    return std::thread(std::move(body));
}

}  // namespace

/// The watcher shares it, and outlives the `ChildProcess` if the process cannot be killed.
struct ChildProcess::State {
    Spawned process;

    std::mutex log_mutex;
    Logger logger;
    std::array<char, longest_log_message> log_message{};

    std::mutex mutex;
    std::condition_variable has_changed;
    std::atomic<bool> has_ended = false;
    Ending ending;

    void watch() noexcept {
        // The socket alone would not tell of the end if a driver has forked, and so keeps it open.
        std::array<pollfd, 2> sources{{{process.socket.get(), POLLIN, 0}, {process.handle.get(), POLLIN, 0}}};
        do {
            poll(sources.data(), sources.size(), -1);
        } while (forward_log() && sources[1].revents == 0);
        kill();
        reap();
    }

    /// False once the socket is closed.
    bool forward_log() noexcept {
        constexpr int most_at_once =
            4096;  // More than a socket holds, but a flood cannot keep a caller here.
        const std::scoped_lock lock(log_mutex);
        for (int count = 0; count < most_at_once; ++count) {
            const ssize_t size =
                recv(process.socket.get(), log_message.data(), log_message.size(), MSG_DONTWAIT);
            if (size <= 0) return size < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET);
            guarded(nullptr, [&] {
                logger.log(static_cast<LogLevel>(log_message[0]),
                           std::string_view(&log_message[1], size - 1));
            });
        }
        return true;
    }

    void kill() noexcept {
        const std::scoped_lock lock(mutex);
        if (has_ended) return;
        if (!process.handle.is_open() ||
            syscall(SYS_pidfd_send_signal, process.handle.get(), SIGKILL, nullptr, 0) != 0) {
            // Without a pidfd, only a process that is still our child is known to be the same one.
            siginfo_t status{};
            if (waitid(P_PID, process.id, &status, WEXITED | WNOHANG | WNOWAIT) == 0)
                ::kill(process.id, SIGKILL);
        }
    }

    void reap() noexcept {
        siginfo_t status{};
        int result = 0;
        do {
            result = waitid(P_PID, process.id, &status, WEXITED | WNOWAIT);
        } while (result != 0 && errno == EINTR);

        const std::scoped_lock lock(mutex);
        if (result == 0) {
            (status.si_code == CLD_EXITED ? ending.exit_status : ending.signal) = status.si_status;
            // What the driver started goes too. Until the zombie is reaped, its number means no other group.
            ::kill(-process.id, SIGKILL);
            waitid(P_PID, process.id, &status, WEXITED | WNOHANG);
        }
        has_ended = true;
        has_changed.notify_all();
    }
};

ChildProcess::ChildProcess(Spawned spawned, Logger logger) : state_(std::make_shared<State>()) {
    state_->process = std::move(spawned);
    state_->logger = std::move(logger);
    try {
        watcher_ = start_without_signals([state = state_] { state->watch(); });
    } catch (const std::exception& error) {
        state_->kill();
        state_->reap();
        fail(ErrorCode::unavailable, "isolation cannot start a thread: ", error.what());
    }
}

ChildProcess::~ChildProcess() {
    kill();
    if (await_end()) {
        watcher_.join();
        return;
    }
    watcher_.detach();
    const std::scoped_lock lock(state_->log_mutex);
    state_->logger = {};
}

void ChildProcess::announce(std::uint64_t number) {
    if (send(state_->process.socket.get(), &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT) < 0) kill();
}

void ChildProcess::flush_log() {
    state_->forward_log();
}

void ChildProcess::kill() noexcept {
    state_->kill();
}

std::optional<ChildProcess::Ending> ChildProcess::ending() const {
    return state_->has_ended ? std::optional(state_->ending) : std::nullopt;
}

bool ChildProcess::await_end() noexcept {
    std::unique_lock lock(state_->mutex);
    return state_->has_changed.wait_for(lock, std::chrono::seconds(1),
                                        [&] { return state_->has_ended.load(); });
}

}  // namespace backplane::core::isolation
