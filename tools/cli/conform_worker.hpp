#pragma once

#include <optional>
#include <vector>

#include <sys/types.h>

#include "progress.hpp"

namespace backplane::cli {

/// Closes a file descriptor. A negative one is none.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { reset(); }

    [[nodiscard]] int get() const { return number_; }
    void reset(int number = -1);

private:
    int number_;
};

/// A copy of this process that does some work and sends messages, so that the work may crash or hang. What it
/// prints goes to standard error. Make one only while the progress bar has the only other thread.
class Worker {
public:
    using Message = std::vector<std::string>;
    using Send = std::function<void(const Message&)>;

    struct Ending {
        bool is_clean = false;
        bool is_hang = false;
        std::string description;  ///< Such as "crashed with signal 11 (Segmentation fault)".
    };

    Worker(Progress& progress, const std::function<void(const Send&)>& work);
    ~Worker();

    /// Nothing once the worker has ended. It is killed if it sends nothing for that long, and throws here
    /// what its work threw.
    std::optional<Message> receive(double seconds);
    [[nodiscard]] const Ending& ending() const { return ending_; }

private:
    void read_pipes(int milliseconds);
    void relay_output(bool is_complete);
    void stop();

    Progress& progress_;
    pid_t process_ = 0;  ///< 0 once it has ended.
    Descriptor messages_;
    Descriptor output_;
    std::string received_;
    std::string printed_;
    std::string last_line_;  ///< Since the last message. It often tells why the worker aborted.
    Ending ending_;
};

}  // namespace backplane::cli
