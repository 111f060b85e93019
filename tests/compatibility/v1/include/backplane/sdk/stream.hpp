#pragma once

#include <memory>

namespace backplane {

/// A point in a stream. Any thread may use it.
class Event {
public:
    virtual ~Event() = default;

    [[nodiscard]] virtual bool is_done() const = 0;
    /// Blocks until the work before it has ended, and throws that work's failure.
    virtual void wait() = 0;
};

/// An ordered queue of copies and executions, used by one thread at a time. The buffers and the
/// `KernelState` of queued work stay valid until it ends; the spans that listed them do not.
class Stream {
public:
    virtual ~Stream() = default;

    virtual std::unique_ptr<Event> record() = 0;
    /// Orders later work after `event`, which is from a stream of the same provider.
    virtual void wait_for(Event& event) { event.wait(); }
    /// Blocks until the queue is empty, and throws the first failure since the last call.
    virtual void synchronize() { record()->wait(); }
};

}  // namespace backplane
