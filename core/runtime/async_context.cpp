#include "runtime/async_context.hpp"

namespace backplane::core {

struct AsyncContext::Shared {
    struct Request {
        Completion completion;
        void* argument;
    };

    explicit Shared(std::shared_ptr<const CompiledModel> model) : context(std::move(model)) {}

    [[nodiscard]] bool is_own_thread() const { return std::this_thread::get_id() == thread; }

    void serve() {
        thread = std::this_thread::get_id();
        std::unique_lock lock(mutex);
        for (;;) {
            changed.wait(lock, [&] { return request || is_stopping; });
            if (!request) return;
            const Request taken = *std::exchange(request, std::nullopt);
            lock.unlock();
            run(taken);
            lock.lock();
            is_busy = request.has_value();
            changed.notify_all();
        }
    }

    void run(const Request& taken) {
        StringSink error;
        code = guarded(error.sink(), [&] { context.run(); });
        message.clear();
        guarded(nullptr, [&] { message = error.take(); });
        is_running = false;
        if (taken.completion != nullptr) taken.completion(taken.argument, code, message.c_str());
    }

    Context context;
    std::atomic<std::thread::id> thread;
    std::atomic<bool> is_busy = false;     ///< From `start` until the completion has returned.
    std::atomic<bool> is_running = false;  ///< From `start` until the completion is called.
    std::mutex mutex;
    std::condition_variable changed;
    std::optional<Request> request;
    bool is_stopping = false;
    bp_code code = BP_OK;
    std::string message;
};

AsyncContext::AsyncContext(std::shared_ptr<const CompiledModel> model)
    : shared_(std::make_shared<Shared>(std::move(model))) {}

AsyncContext::~AsyncContext() {
    {
        const std::scoped_lock lock(shared_->mutex);
        shared_->is_stopping = true;
        shared_->context.interruption().request();
        shared_->changed.notify_all();
    }
    if (shared_->is_own_thread()) {
        thread_.detach();
    } else if (thread_.joinable()) {
        thread_.join();
    }
}

void AsyncContext::expect_same_process() const {
    if (thread_starter_) thread_starter_->expect_same_process("the context's thread");
    shared_->context.model().runtime().expect_same_process();
}

Context& AsyncContext::idle() const {
    expect_same_process();
    bool is_taken = shared_->is_running;
    if (shared_->is_busy && !shared_->is_own_thread()) {
        // A thread that the completion has woken may get here before the completion has returned.
        std::unique_lock lock(shared_->mutex);
        shared_->changed.wait(lock, [&] { return !shared_->is_busy || shared_->is_running; });
        is_taken = shared_->is_busy;
    }
    if (is_taken) {
        fail(ErrorCode::invalid_argument, "the context is in the middle of a run. Wait for it first");
    }
    return shared_->context;
}

void AsyncContext::start(Completion completion, void* argument) {
    Context& context = idle();
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->is_stopping) fail(ErrorCode::cancelled, "the context is being released");
    if (!thread_.joinable()) {
        thread_starter_.emplace();
        thread_ = std::thread([shared = shared_] { shared->serve(); });
    }
    context.interruption().forget_request();
    shared_->request = {completion, argument};
    shared_->is_running = true;
    shared_->is_busy = true;
    shared_->changed.notify_all();
}

bool AsyncContext::is_done() const {
    expect_same_process();
    return !shared_->is_busy;
}

void AsyncContext::wait() {
    expect_same_process();
    if (shared_->is_own_thread())
        fail(ErrorCode::invalid_argument, "a completion cannot wait for its own context");
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait(lock, [&] { return !shared_->is_busy; });
    if (shared_->code != BP_OK) throw Error(static_cast<ErrorCode>(shared_->code), shared_->message);
}

void AsyncContext::cancel() {
    shared_->context.interruption().request();
}

}  // namespace backplane::core
