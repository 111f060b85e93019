#pragma once

#include <cstdint>
#include <string_view>

namespace backplane::core {

/// Tells the process that made it from those that were forked from there since.
class ProcessMark {
public:
    ProcessMark() noexcept;

    [[nodiscard]] bool is_inherited() const noexcept { return forks_ != ProcessMark().forks_; }
    /// For what has threads, a driver or a connection, none of which a child can use.
    void expect_same_process(std::string_view subject) const;

private:
    std::uint32_t forks_;
};

/// Holds back a fork while it lives. A thread of the library's own takes it around work that locks something,
/// since the child would inherit that lock and nobody to release it.
class ForkDelay {
public:
    ForkDelay();
    ForkDelay(const ForkDelay&) = delete;
    ForkDelay& operator=(const ForkDelay&) = delete;
    ~ForkDelay();
};

}  // namespace backplane::core
