#include "gpu_runtime/stream.hpp"

namespace backplane::gpu_runtime {
namespace {

class QueueEvent final : public Event {
public:
    explicit QueueEvent(std::shared_ptr<Queue> queue)
        : queue_(std::move(queue)), outcome_(queue_->outcome()), ticket_(queue_->mark()) {}

    [[nodiscard]] bool is_done() const override { return queue_->is_done(ticket_); }
    void wait() override {
        queue_->wait(ticket_);
        queue_->throw_failure(*outcome_, ticket_);
    }

private:
    std::shared_ptr<Queue> queue_;
    std::shared_ptr<const Outcome> outcome_;
    Ticket ticket_;
};

/// It waits for another stream's event on the host, which has its own share of that work to do.
struct QueueStream final : Stream {
    explicit QueueStream(std::shared_ptr<Queue> its_queue) : queue(std::move(its_queue)) {}
    QueueStream(const QueueStream&) = delete;
    QueueStream& operator=(const QueueStream&) = delete;
    ~QueueStream() override { queue->drain(); }

    std::unique_ptr<Event> record() override { return std::make_unique<QueueEvent>(queue); }
    void synchronize() override { queue->synchronize(); }

    std::shared_ptr<Queue> queue;
};

}  // namespace

std::shared_ptr<Queue> Streams::make_queue(Owned stream) {
    auto queue = std::make_shared<Queue>(device_, std::move(stream));
    const std::scoped_lock lock(mutex_);
    std::erase_if(all_, [](const std::weak_ptr<Queue>& known) { return known.expired(); });
    all_.push_back(queue);
    return queue;
}

std::unique_ptr<Stream> Streams::create() {
    return std::make_unique<QueueStream>(make_queue(device_.make_stream()));
}

std::unique_ptr<Stream> Streams::borrow(Handle native) {
    return std::make_unique<QueueStream>(make_queue({native, [](Handle) {}}));
}

void Streams::use(Stream* stream, const std::function<void(const std::shared_ptr<Queue>&)>& work) {
    if (stream != nullptr) return work(static_cast<QueueStream&>(*stream).queue);
    std::shared_ptr<Queue> queue;
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
        queue = std::move(idle_.back());
        idle_.pop_back();
    }
    if (!queue) queue = make_queue(device_.make_stream());
    try {
        work(queue);
        queue->synchronize();
    } catch (...) {
        queue->drain();
        throw;
    }
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(queue));
}

void Streams::wait_for_all() {
    std::unique_lock lock(mutex_);
    const std::vector<std::weak_ptr<Queue>> known = all_;
    lock.unlock();
    for (const std::weak_ptr<Queue>& weak : known) {
        if (const std::shared_ptr<Queue> queue = weak.lock()) queue->wait();
    }
}

}  // namespace backplane::gpu_runtime
