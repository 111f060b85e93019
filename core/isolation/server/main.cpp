// The kernel server: the child process in which an isolated plugin runs.

#include <csignal>
#include <cstdio>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "isolation/server/service.hpp"
#include "isolation/shared_heap.hpp"

namespace backplane::core::isolation {
namespace {

std::atomic<std::int32_t>* fatal_signal = nullptr;

void note_fatal_signals(HeapHeader& header) {
    fatal_signal = &header.fatal_signal;
    struct sigaction action{};
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    action.sa_handler = [](int signal) {
        *fatal_signal = signal;
        std::raise(signal);
    };
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTERM, SIGTRAP}) {
        sigaction(signal, &action, nullptr);
    }
}

Logger make_logger(HeapHeader& header) {
    return {header.log_level, [&header](LogLevel level, std::string_view text) {
                std::string message(1, static_cast<char>(level));
                message += text.substr(0, longest_log_message - 1);
                while (send(socket_descriptor, message.data(), message.size(), MSG_NOSIGNAL) < 0 &&
                       errno == EINTR) {
                }
                ++header.messages_logged;
            }};
}

/// The address of the next mailbox; nothing once the host is gone. A signal on the parent's death would come
/// when the thread that started this process ends, and the socket alone stays open if the host has forked.
std::optional<Address> next_mailbox(const Descriptor& host) {
    std::array<pollfd, 2> sources{{{socket_descriptor, POLLIN, 0}, {host.get(), POLLIN, 0}}};
    while (poll(sources.data(), sources.size(), -1) < 0) {
    }
    Address address = 0;
    if (sources[1].revents != 0 || recv(socket_descriptor, &address, sizeof(address), 0) != sizeof(address)) {
        return std::nullopt;
    }
    return address;
}

/// Runs no exit handlers, which a hung driver could block, and takes along what the driver has started.
[[noreturn]] void vanish() {
    if (getpgrp() == getpid()) kill(0, SIGKILL);
    std::_Exit(EXIT_FAILURE);
}

/// This thread runs none of the plugin's code, so it always notices the host's end.
[[noreturn]] void run(HeapView heap) {
    const Descriptor host(static_cast<int>(syscall(SYS_pidfd_open, getppid(), 0)));
    note_fatal_signals(heap.header());
    std::signal(SIGPIPE, SIG_IGN);
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // What a driver printed before a crash is worth having.

    Dispatcher dispatcher;
    const Service service(dispatcher, heap, make_logger(heap.header()));
    try {
        while (const std::optional<Address> address = next_mailbox(host)) {
            std::thread(&Dispatcher::serve, &dispatcher, std::ref(heap.object_at<Mailbox>(*address)))
                .detach();
        }
    } catch (const std::exception& error) {
        std::fprintf(stderr, "error: the kernel server cannot start a thread: %s\n", error.what());
    }
    vanish();
}

}  // namespace
}  // namespace backplane::core::isolation

int main() try {
    using namespace backplane::core::isolation;
    if (fcntl(socket_descriptor, F_SETFD, FD_CLOEXEC) != 0 || fcntl(heap_descriptor, F_GET_SEALS) < 0) {
        std::fputs("Backplane starts this program itself, to run a plugin in isolation.\n", stderr);
        return 2;
    }
    const std::span<std::byte> heap = map_heap(backplane::core::Descriptor(heap_descriptor).get());
    expect_success(!heap.empty(), "map shared memory");
    run(HeapView(heap));
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return EXIT_FAILURE;
}
