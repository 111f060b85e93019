#include "isolation/spawn.hpp"

#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "isolation/protocol.hpp"

namespace backplane::core::isolation {
namespace {

/// A copy whose number cannot be one of those that the server expects, even if the host has closed its own
/// standard streams.
Descriptor out_of_the_way(const Descriptor& original) {
    Descriptor copy(fcntl(original.get(), F_DUPFD_CLOEXEC, heap_descriptor + 1));
    expect_success(copy.is_open(), "copy a file descriptor");
    return copy;
}

void expect_no_error(int error) {
    errno = error;
    expect_success(error == 0, "prepare a child process");
}

/// False also if the number is in use for something that no child should inherit.
bool has_standard_error() {
    return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

template <typename Object, int (*initialize)(Object*), int (*destroy)(Object*)>
struct Scoped {
    Object object{};

    Scoped() { expect_no_error(initialize(&object)); }
    Scoped(const Scoped&) = delete;
    Scoped& operator=(const Scoped&) = delete;
    ~Scoped() { destroy(&object); }
};

void arrange_files(posix_spawn_file_actions_t* files, const Descriptor& socket, const Descriptor& heap) {
    expect_no_error(posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDWR, 0));
    if (!has_standard_error())
        expect_no_error(posix_spawn_file_actions_adddup2(files, STDIN_FILENO, STDERR_FILENO));
    // The host's standard output may be data, which a driver's chatter would corrupt.
    expect_no_error(posix_spawn_file_actions_adddup2(files, STDERR_FILENO, STDOUT_FILENO));
    expect_no_error(posix_spawn_file_actions_adddup2(files, socket.get(), socket_descriptor));
    expect_no_error(posix_spawn_file_actions_adddup2(files, heap.get(), heap_descriptor));
    expect_no_error(posix_spawn_file_actions_addclosefrom_np(files, heap_descriptor + 1));
}

/// In a session of its own, the server gets no signal from the terminal: Ctrl-C is the host's to handle.
void arrange_signals(posix_spawnattr_t* attributes) {
    sigset_t signals;
    sigemptyset(&signals);
    expect_no_error(posix_spawnattr_setsigmask(attributes, &signals));
    sigfillset(&signals);
    expect_no_error(posix_spawnattr_setsigdefault(attributes, &signals));
    expect_no_error(posix_spawnattr_setflags(
        attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
}

}  // namespace

Spawned spawn_server(const std::filesystem::path& program, std::string title, const Descriptor& heap) {
    std::array<int, 2> pair{};
    expect_success(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) == 0,
                   "create a socket");
    const std::array ends{Descriptor(pair[0]), Descriptor(pair[1])};
    Spawned spawned{.socket = out_of_the_way(ends[0])};
    const Descriptor their_socket = out_of_the_way(ends[1]);
    const Descriptor their_heap = out_of_the_way(heap);

    Scoped<posix_spawn_file_actions_t, posix_spawn_file_actions_init, posix_spawn_file_actions_destroy> files;
    arrange_files(&files.object, their_socket, their_heap);
    Scoped<posix_spawnattr_t, posix_spawnattr_init, posix_spawnattr_destroy> attributes;
    arrange_signals(&attributes.object);

    std::string path = program.string();
    const std::array<char*, 3> arguments{path.data(), title.data(), nullptr};
    if (const int error = posix_spawn(&spawned.id, path.c_str(), &files.object, &attributes.object,
                                      arguments.data(), environ)) {
        fail(ErrorCode::unavailable, "the kernel server '", path,
             "' cannot be started: ", std::generic_category().message(error),
             error == ENOENT ? ". Install Backplane again, or set BACKPLANE_ISOLATION=none." : "");
    }
    spawned.handle = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, spawned.id, 0)));
    return spawned;
}

}  // namespace backplane::core::isolation
