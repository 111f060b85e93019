#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "support/fork.hpp"

namespace backplane::core {

/// A thread that calls `sample` while this lives: every few milliseconds at first, and later ten times a
/// second.
class Sampler {
public:
    explicit Sampler(std::function<void()> sample);

    /// A forked child has neither the thread nor a way to end it, so there it is left alone.
    struct Ender {
        void operator()(Sampler* sampler) const {
            if (!sampler->is_inherited()) delete sampler;
        }
    };
    using Owner = std::unique_ptr<Sampler, Ender>;

    [[nodiscard]] bool is_inherited() const { return starter_.is_inherited(); }

private:
    void serve(const std::stop_token& stop);

    std::function<void()> sample_;
    ProcessMark starter_;
    std::mutex mutex_;
    std::condition_variable_any stopped_;
    std::jthread thread_;
};

}  // namespace backplane::core
