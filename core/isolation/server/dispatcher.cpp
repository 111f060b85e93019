#include "isolation/server/dispatcher.hpp"

namespace backplane::core::isolation {
namespace {

void await_turn(const Channel& channel) {
    if (channel.spin()) return;
    while (!channel.sleep(std::nullopt)) {
    }
}

bool send(const Channel& channel, MessageKind kind, const Bytes& message) {
    return channel.send(kind, message, [&] { await_turn(channel); });
}

void report_progress(void* context, const char* stage, std::size_t done, std::size_t total) {
    const auto& channel = *static_cast<const Channel*>(context);
    guarded(nullptr, [&] {
        Bytes message;
        Writer(message).write_each(std::string_view(stage != nullptr ? stage : ""), done, total);
        if (send(channel, MessageKind::progress, message)) await_turn(channel);
    });
}

std::int32_t is_cancelled(void* mailbox) {
    return static_cast<Mailbox*>(mailbox)->is_cancelled != 0 ? 1 : 0;
}

}  // namespace

void Dispatcher::add(std::string_view name, Entry entry) {
    if (!entries_.emplace(name, std::move(entry)).second)
        fail(ErrorCode::internal, "two calls are named ", name);
}

void Dispatcher::serve(Mailbox& mailbox) {
    Channel channel(mailbox, Side::server);
    const bp_cancellation cancellation{sizeof(bp_cancellation), &mailbox, is_cancelled};
    const bp_progress progress{sizeof(bp_progress), &channel, report_progress};
    Bytes request;
    Bytes reply;
    for (;;) {
        channel.receive(request, [&] { await_turn(channel); });
        Job job{.services = {Executor(), Cancellation(&cancellation), ProgressReporter(&progress)}};
        (void)answered_.load(std::memory_order_acquire);
        const MessageKind kind = answer(job, request, reply);
        answered_.fetch_add(1, std::memory_order_release);
        if (send(channel, kind, reply)) {
            if (job.once_answered) job.once_answered();
        } else {
            if (job.if_abandoned) job.if_abandoned();
            channel.hand_back();
        }
        for (Bytes* message : {&request, &reply}) {
            if (message->capacity() > largest_kept_message) *message = Bytes();
        }
    }
}

MessageKind Dispatcher::answer(Job& job, const Bytes& request, Bytes& reply) {
    reply.clear();
    Writer writer(reply);
    StringSink error;
    const bp_code code = guarded(error.sink(), [&] {
        Reader reader(request);
        const Entry& entry = entries_.at(reader.read<std::string>());
        job.services.executor = executor_of(reader.read<std::size_t>());
        entry(job, reader, writer);
    });
    if (code == BP_OK) return MessageKind::result;
    reply.clear();
    writer.write_each(error.take(), code);
    return MessageKind::failure;
}

Executor Dispatcher::executor_of(std::size_t threads) {
    if (threads <= 1) return Executor();
    threads = std::min(threads, ThreadPool::most_threads);
    const std::scoped_lock lock(mutex_);
    return Executor(pools_.try_emplace(threads, threads).first->second.executor());
}

}  // namespace backplane::core::isolation
