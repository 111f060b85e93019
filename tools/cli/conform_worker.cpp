#include "conform_worker.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <backplane/error.hpp>

#include "terminal.hpp"

namespace backplane::cli {
namespace {

using Clock = std::chrono::steady_clock;

// A message is its kind, each part as SIZE:BYTES, and `end_of_message`.
constexpr char sent = 'S';
constexpr char thrown = 'T';
constexpr char end_of_message = '\n';

[[noreturn]] void fail_to_start(int cause) {
    fail(ErrorCode::io_failed, "cannot start a child process: ", std::strerror(cause), ". Try --in-process.");
}

void make_pipe(Descriptor& reading, Descriptor& writing) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start(errno);
    reading.reset(ends[0]);
    writing.reset(ends[1]);
}

void write_message(int pipe, char kind, const Worker::Message& parts) {
    std::string bytes(1, kind);
    for (const std::string& part : parts) bytes += concatenate(part.size(), ':', part);
    bytes += end_of_message;
    for (std::string_view rest = bytes; !rest.empty();) {
        const ssize_t count = write(pipe, rest.data(), rest.size());
        if (count < 0 && errno != EINTR) _exit(EXIT_FAILURE);
        rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
}

/// Removes the first message from `bytes`, if all of it is there.
std::optional<Worker::Message> take_message(std::string& bytes) {
    Worker::Message parts;
    std::size_t next = 1;
    while (next < bytes.size() && bytes[next] != end_of_message) {
        const std::size_t colon = bytes.find(':', next);
        if (colon == std::string::npos) return std::nullopt;
        const std::size_t size = std::strtoul(&bytes[next], nullptr, 10);
        if (size >= bytes.size() - colon) return std::nullopt;
        parts.push_back(bytes.substr(colon + 1, size));
        next = colon + 1 + size;
    }
    if (next >= bytes.size()) return std::nullopt;
    if (bytes.front() == thrown) fail(ErrorCode::unavailable, parts.at(0));
    bytes.erase(0, next + 1);
    return parts;
}

[[noreturn]] void be_worker(pid_t parent, int messages, int output,
                            const std::function<void(const Worker::Send&)>& work) noexcept {
    // In a group of its own, it can be killed with all that it has started.
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(EXIT_FAILURE);
    const rlimit no_core_files{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_files);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    try {
        work([&](const Worker::Message& parts) { write_message(messages, sent, parts); });
    } catch (const std::exception& error) {
        write_message(messages, thrown, {error.what()});
    }
    // Not `_exit`: a plugin's static destructors are part of its shutdown.
    std::exit(EXIT_SUCCESS);
}

/// Leaves the process to be reaped, so that its number stays ours.
std::optional<Worker::Ending> ending_of(pid_t process) {
    siginfo_t status{};
    waitid(P_PID, process, &status, WEXITED | WNOHANG | WNOWAIT);
    if (status.si_pid == 0) return std::nullopt;
    const int number = status.si_status;
    if (status.si_code == CLD_EXITED) {
        return Worker::Ending{.is_clean = number == 0,
                              .description = concatenate("exited with status ", number)};
    }
    return Worker::Ending{.description =
                              concatenate("crashed with signal ", number, " (", strsignal(number), ")")};
}

void append_from(Descriptor& pipe, std::string& bytes) {
    std::array<char, 1U << 16U> chunk;
    const ssize_t count = read(pipe.get(), chunk.data(), chunk.size());
    if (count > 0) bytes.append(chunk.data(), count);
    if (count == 0) pipe.reset();
}

}  // namespace

void Descriptor::reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
}

Worker::Worker(Progress& progress, const std::function<void(const Send&)>& work) : progress_(progress) {
    Descriptor sending;
    Descriptor printing;
    make_pipe(messages_, sending);
    make_pipe(output_, printing);
    // If our own parent left it ignored, the worker's status would be lost.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    // The bar's thread is at rest meanwhile, so the copy inherits no lock that is held.
    progress_.interrupt([&] {
        std::fflush(nullptr);
        process_ = fork();
        if (process_ < 0) fail_to_start(errno);
        if (process_ == 0) be_worker(parent, sending.get(), printing.get(), work);
    });
}

Worker::~Worker() {
    stop();
}

std::optional<Worker::Message> Worker::receive(double seconds) {
    const Clock::time_point start = Clock::now();
    for (;;) {
        if (std::optional<Message> message = take_message(received_)) {
            last_line_.clear();
            return message;
        }
        if (process_ == 0) return std::nullopt;

        std::optional<Ending> ending = ending_of(process_);
        const std::size_t had = received_.size();
        // A pipe stays open while any child of the worker holds it, so its end cannot be waited for.
        read_pipes(ending ? 0 : messages_.get() < 0 ? 1 : 50);
        if (received_.size() > had) continue;
        if (!ending && std::chrono::duration<double>(Clock::now() - start).count() > seconds) {
            ending = {.is_hang = true,
                      .description = concatenate("hung: no answer in ", seconds, " s (--hang-limit)")};
        }
        if (!ending) continue;
        stop();
        relay_output(true);
        ending_ = *ending;
        if (!last_line_.empty()) ending_.description += ", after printing: " + last_line_;
    }
}

void Worker::read_pipes(int milliseconds) {
    std::array<pollfd, 2> pipes{{{messages_.get(), POLLIN, 0}, {output_.get(), POLLIN, 0}}};
    if (poll(pipes.data(), pipes.size(), milliseconds) <= 0) return;
    if (pipes[0].revents != 0) append_from(messages_, received_);
    if (pipes[1].revents != 0) append_from(output_, printed_);
    relay_output(false);
}

void Worker::relay_output(bool is_complete) {
    constexpr std::size_t longest_line = 4096;
    while (!printed_.empty()) {
        const std::size_t end = std::min(printed_.find('\n'), longest_line);
        if (end >= printed_.size() && !is_complete) return;
        const std::string line = printed_.substr(0, end);
        printed_.erase(0, end < longest_line ? end + 1 : end);
        progress_.interrupt([&] { std::fputs((printable(line, "\t") + '\n').c_str(), stderr); });
        if (!line.empty()) last_line_ = line;
    }
}

void Worker::stop() {
    if (process_ <= 0) return;
    kill(-process_, SIGKILL);
    kill(process_, SIGKILL);
    // A process that is stuck in a driver may never die, and must not hold up the report.
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds(5);
    while (waitpid(process_, nullptr, WNOHANG) == 0 && Clock::now() < deadline) poll(nullptr, 0, 1);
    process_ = 0;
}

}  // namespace backplane::cli
