#pragma once

#include <mutex>

#include <backplane/api/verification_records.hpp>

namespace backplane::core {

/// What verifying has found in all the kernels of one compiled model. Any thread may call any method.
class Findings {
public:
    [[nodiscard]] Verification get() const {
        const std::scoped_lock lock(mutex_);
        return verification_;
    }

    template <typename Change>
    void update(const Change& change) {
        const std::scoped_lock lock(mutex_);
        change(verification_);
    }

private:
    mutable std::mutex mutex_;
    Verification verification_;
};

}  // namespace backplane::core
