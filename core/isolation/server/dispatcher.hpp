#pragma once

#include <atomic>
#include <functional>

#include "isolation/channel.hpp"
#include "isolation/protocol.hpp"
#include "runtime/thread_pool.hpp"

namespace backplane::core::isolation {

/// One call in the server.
struct Job {
    Services services;
    std::function<void()> if_abandoned;  ///< Destroys what the host will never hear of.
    std::function<void()> once_answered;
};

/// Reads requests, calls their handlers and sends the answers.
class Dispatcher {
public:
    /// `handler` takes the call's arguments, after a `Job&` if it wants one. Add all before serving.
    template <typename Result, typename... Arguments, typename Handler>
    void on(const Call<Result(Arguments...)>& call, Handler handler) {
        add(call.name, [handler](Job& job, Reader& request, Writer& answer) {
            std::tuple<Arguments...> arguments{request.read<Arguments>()...};
            request.expect_end();
            const auto invoke = [&](Arguments&... each) -> Result {
                if constexpr (std::invocable<Handler, Job&, Arguments&...>) {
                    return handler(job, each...);
                } else {
                    return handler(each...);
                }
            };
            if constexpr (std::is_void_v<Result>) {
                std::apply(invoke, arguments);
            } else {
                answer.write(std::apply(invoke, arguments));
            }
        });
    }

    /// Answers the calls that come through one mailbox. Any number of threads may, each with its own.
    [[noreturn]] void serve(Mailbox& mailbox);

private:
    using Entry = std::function<void(Job&, Reader& request, Writer& answer)>;

    void add(std::string_view name, Entry entry);
    MessageKind answer(Job& job, const Bytes& request, Bytes& reply);
    /// The host's threads cannot reach into this process, so it has as many of its own.
    Executor executor_of(std::size_t threads);

    std::map<std::string_view, Entry> entries_;
    /// The host orders calls that different threads serve. This shows that order within the process.
    std::atomic<std::uint64_t> answered_ = 0;
    std::mutex mutex_;
    std::map<std::size_t, ThreadPool> pools_;
};

}  // namespace backplane::core::isolation
