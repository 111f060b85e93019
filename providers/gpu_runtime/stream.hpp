#pragma once

#include <backplane/sdk/stream.hpp>

#include "gpu_runtime/queue.hpp"

namespace backplane::gpu_runtime {

/// A device's queues. Any thread may use it.
class Streams {
public:
    explicit Streams(const Device& device) : device_(device) {}

    std::unique_ptr<Stream> create();
    /// `native` stays the caller's.
    std::unique_ptr<Stream> borrow(Handle native);
    /// Calls `work` with the stream's queue or, if there is no stream, with one that it then waits for.
    void use(Stream* stream, const std::function<void(const std::shared_ptr<Queue>&)>& work);
    void wait_for_all();

private:
    std::shared_ptr<Queue> make_queue(Owned stream);

    const Device& device_;
    std::mutex mutex_;
    std::vector<std::weak_ptr<Queue>> all_;
    std::vector<std::shared_ptr<Queue>> idle_;
};

}  // namespace backplane::gpu_runtime
