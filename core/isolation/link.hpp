#pragma once

#include <list>

#include "isolation/channel.hpp"
#include "isolation/child_process.hpp"
#include "isolation/isolation.hpp"
#include "isolation/protocol.hpp"
#include "isolation/shared_heap.hpp"

namespace backplane::core::isolation {

/// How a caller lends an argument without copying it.
template <typename T>
struct Lent {
    using Type = T;
};
template <typename Item>
struct Lent<std::vector<Item>> {
    using Type = std::span<const Item>;
};
template <>
struct Lent<std::string> {
    using Type = std::string_view;
};

/// The host's connection to one kernel server. Any thread may call any method: each call in flight has a
/// channel of its own, and a thread of the server's at the other end.
class Link {
public:
    Link(std::string plugin, const ServerSettings& settings, std::uint64_t most_heap_bytes = UINT64_MAX);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    template <typename Result, typename... Arguments>
    Result call_with(const Services& services, const Call<Result(Arguments...)>& call,
                     const Lent<Arguments>::Type&... arguments) {
        Lease lease(*this);
        Writer(lease.message()).write_each(call.name, services.executor.threads(), arguments...);
        try {
            Reader answer(exchange(lease, call.name, call.pace, services));
            if constexpr (!std::is_void_v<Result>) return answer.read<Result>();
        } catch (const MalformedMessage&) {
            reject_answer(call.name);
        }
    }

    template <typename Result, typename... Arguments>
    Result call(const Call<Result(Arguments...)>& call, const Lent<Arguments>::Type&... arguments) {
        return call_with(Services(), call, arguments...);
    }

    /// For destructors. It logs its failure, since there may be no later call to report a loss.
    void call_quietly(const auto& what, const auto&... arguments) noexcept {
        if (is_lost_) return;
        StringSink error;
        if (guarded(error.sink(), [&] { call(what, arguments...); }) == BP_OK) return;
        guarded(nullptr, [&] { logger_.warning(error.take()); });
    }

    [[nodiscard]] SharedHeap& heap() { return heap_; }
    [[nodiscard]] bool is_lost() const { return is_lost_ || process_.ending(); }
    void throw_if_lost();
    /// For an answer that no working server would give.
    [[noreturn]] void reject_answer(std::string_view call);
    /// Ends the server if a call that was cancelled still runs there, since it cannot then be shut down.
    void end_if_busy() noexcept;

private:
    struct Line {
        SharedHeap::Block memory;
        Channel channel;
        Bytes message;
    };
    /// Lines move between lists, which allocates nothing.
    using Lines = std::list<Line>;

    /// The use of a line for one call.
    class Lease {
    public:
        explicit Lease(Link& link);
        Lease(const Lease&) = delete;
        Lease& operator=(const Lease&) = delete;
        ~Lease();

        Bytes& message() { return line_.front().message; }
        const Channel& channel() { return line_.front().channel; }

    private:
        Link& link_;
        Lines line_;
    };

    class Vigil;

    /// Sends the request that is in the lease's message, and gives the result's bytes or throws the failure.
    std::span<const std::byte> exchange(Lease& lease, std::string_view call, Pace pace,
                                        const Services& services);
    void throw_if_ended(std::string_view when);
    /// Ends the server. The first loss is the one that every later call reports.
    [[noreturn]] void lose(std::string_view what_it_did);

    std::string plugin_;
    std::optional<double> hang_limit_seconds_;
    Logger logger_;
    SharedHeap heap_;
    HeapHeader& header_;
    ChildProcess process_;
    std::atomic<std::uint32_t> messages_flushed_ = 0;
    std::atomic<bool> is_lost_ = false;
    std::mutex mutex_;
    std::string loss_;
    Lines idle_;       ///< The last one used comes first: its thread may still be awake.
    Lines abandoned_;  ///< Their calls may still run.
};

}  // namespace backplane::core::isolation
