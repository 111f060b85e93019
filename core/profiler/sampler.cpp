#include "profiler/sampler.hpp"

#include <backplane/boundary.hpp>

namespace backplane::core {

Sampler::Sampler(std::function<void()> sample)
    : sample_(std::move(sample)), thread_(std::bind_front(&Sampler::serve, this)) {}

void Sampler::serve(const std::stop_token& stop) {
    using std::chrono::microseconds;
    constexpr microseconds longest_pause{100'000};
    std::unique_lock lock(mutex_);
    for (microseconds pause{4000};; pause = std::min(pause + (pause / 8), longest_pause)) {
        if (stopped_.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
        const ForkDelay delay;
        guarded(nullptr, sample_);
    }
}

}  // namespace backplane::core
