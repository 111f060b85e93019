#pragma once

#include <thread>

#include "runtime/context.hpp"

namespace backplane::core {

/// A context that can also run on a thread of its own, which starts with the first such run.
class AsyncContext {
public:
    /// Called on that thread. It may use, restart or destroy the context.
    using Completion = void (*)(void* argument, bp_code code, const char* message);

    explicit AsyncContext(std::shared_ptr<const CompiledModel> model);
    AsyncContext(const AsyncContext&) = delete;
    AsyncContext& operator=(const AsyncContext&) = delete;
    /// Cancels a run in progress and waits for it.
    ~AsyncContext();

    /// Throws while a started run has it, and waits while only its completion does.
    [[nodiscard]] Context& idle() const;

    /// `completion` may be null.
    void start(Completion completion, void* argument);
    [[nodiscard]] bool is_done() const;
    /// Throws the failure of the latest started run.
    void wait();
    void cancel();

private:
    /// The thread holds this too, because a completion may destroy the rest.
    struct Shared;

    void expect_same_process() const;

    std::shared_ptr<Shared> shared_;
    std::thread thread_;
    std::optional<ProcessMark> thread_starter_;
};

}  // namespace backplane::core
