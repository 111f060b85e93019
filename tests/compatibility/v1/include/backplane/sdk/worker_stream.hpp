#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <backplane/sdk/stream.hpp>

namespace backplane {

/// When a `WorkerStream` begins what is queued. Holding it back until someone waits or polls shows up a
/// caller that forgets to.
enum class WorkStart : std::uint8_t { at_once, when_awaited };

namespace detail {

/// What a stream, its thread and its events share.
struct WorkQueue {
    struct Mark {
        bool is_reached = false;
        std::exception_ptr failure;
    };
    /// One of the two is set.
    struct Entry {
        std::function<void()> work;
        std::shared_ptr<Mark> mark;
    };

    void push(Entry entry) {
        const std::scoped_lock lock(mutex);
        pending.push_back(std::move(entry));
        ++queued;
        if (start == WorkStart::at_once) release();
    }

    /// The caller holds the lock.
    void release() {
        is_released = !pending.empty();
        changed.notify_all();
    }

    /// Waits for what is queued now, and returns with the lock.
    std::unique_lock<std::mutex> drain() {
        std::unique_lock lock(mutex);
        release();
        changed.wait(lock, [this, target = queued] { return ended >= target; });
        return lock;
    }

    void wait_for(const Mark& mark) {
        std::unique_lock lock(mutex);
        if (!mark.is_reached) release();
        changed.wait(lock, [&] { return mark.is_reached; });
        if (mark.failure) std::rethrow_exception(mark.failure);
    }

    void serve() {
        std::vector<Entry> batch;
        for (std::unique_lock lock(mutex);; batch.clear()) {
            changed.wait(lock, [this] { return is_released || is_closed; });
            if (!std::exchange(is_released, false)) return;
            batch.swap(pending);
            for (Entry& entry : batch) {
                if (entry.mark) *entry.mark = {true, failure};
                const bool is_skipped = failure || !entry.work;
                lock.unlock();
                const std::exception_ptr thrown = is_skipped ? nullptr : attempt(entry.work);
                entry.work = nullptr;  // What it captured is gone before anyone hears that it has ended.
                lock.lock();
                if (thrown) failure = thrown;
                ++ended;
                changed.notify_all();
            }
        }
    }

    static std::exception_ptr attempt(const std::function<void()>& work) {
        try {
            work();
            return nullptr;
        } catch (...) {
            return std::current_exception();
        }
    }

    WorkStart start = WorkStart::at_once;
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<Entry> pending;
    std::uint64_t queued = 0;
    std::uint64_t ended = 0;
    bool is_released = false;
    bool is_closed = false;
    std::exception_ptr failure;
};

struct WorkEvent final : Event {
    [[nodiscard]] bool is_done() const override {
        const std::scoped_lock lock(queue->mutex);
        if (!mark->is_reached) queue->release();
        return mark->is_reached;
    }
    void wait() override { queue->wait_for(*mark); }

    std::shared_ptr<WorkQueue> queue;
    std::shared_ptr<WorkQueue::Mark> mark = std::make_shared<WorkQueue::Mark>();
};

}  // namespace detail

/// A stream that runs its work in order on a thread of its own, for a driver whose calls block.
///
/// After a failure it skips all work, and its events carry that failure, until `synchronize` has reported
/// it. Events may outlast the stream, which ends its work when it is destroyed.
class WorkerStream final : public Stream {
public:
    explicit WorkerStream(WorkStart start = WorkStart::at_once) {
        queue_->start = start;
        thread_ = std::thread([this] { queue_->serve(); });
    }
    WorkerStream(const WorkerStream&) = delete;
    WorkerStream& operator=(const WorkerStream&) = delete;

    ~WorkerStream() override {
        std::unique_lock lock = queue_->drain();
        queue_->is_closed = true;
        lock.unlock();
        queue_->changed.notify_all();
        thread_.join();
    }

    /// Queues `work` on `stream`, which is one of these, or does it now if that is null. Queued work must
    /// not refer to what a call was only lent: its spans and its `Services`.
    template <typename Work>
    static void submit(Stream* stream, Work work) {
        if (stream == nullptr) return work();
        static_cast<WorkerStream*>(stream)->queue_->push({std::move(work), nullptr});
    }

    std::unique_ptr<Event> record() override {
        auto event = std::make_unique<detail::WorkEvent>();
        event->queue = queue_;
        queue_->push({nullptr, event->mark});
        return event;
    }

    /// Does not block. If the work before `event` fails, so does this stream.
    void wait_for(Event& event) override {
        submit(this, [copy = static_cast<detail::WorkEvent&>(event)]() mutable { copy.wait(); });
    }

    void synchronize() override {
        const std::unique_lock lock = queue_->drain();
        if (queue_->failure) std::rethrow_exception(std::exchange(queue_->failure, nullptr));
    }

private:
    friend class WorkerStreams;

    std::shared_ptr<detail::WorkQueue> queue_ = std::make_shared<detail::WorkQueue>();
    std::thread thread_;
};

/// The streams of one device. Any thread may use it.
class WorkerStreams {
public:
    /// For `CustomHardwareProvider::create_stream`.
    std::unique_ptr<Stream> create(WorkStart start = WorkStart::at_once) {
        auto stream = std::make_unique<WorkerStream>(start);
        const std::scoped_lock lock(mutex_);
        std::erase_if(queues_, [](const auto& queue) { return queue.expired(); });
        queues_.push_back(stream->queue_);
        return stream;
    }

    /// For `DeviceMemory::synchronize`. Failures stay with their streams.
    void wait_until_idle() {
        std::unique_lock lock(mutex_);
        const auto queues = queues_;
        lock.unlock();
        for (const auto& watched : queues) {
            if (const auto queue = watched.lock()) queue->drain();
        }
    }

private:
    std::mutex mutex_;
    std::vector<std::weak_ptr<detail::WorkQueue>> queues_;
};

}  // namespace backplane
