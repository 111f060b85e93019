#pragma once

#include <mutex>

namespace backplane {

/// Does work for the first thread that asks. If that throws, the next one tries again. `std::call_once` would
/// abort instead, since a static C++ runtime cannot unwind through `pthread_once`.
class Once {
public:
    template <typename Work>
    void perform(const Work& work) {
        const std::scoped_lock lock(mutex_);
        if (is_done_) return;
        work();
        is_done_ = true;
    }

private:
    std::mutex mutex_;
    bool is_done_ = false;
};

}  // namespace backplane
