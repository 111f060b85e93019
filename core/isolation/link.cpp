#include "isolation/link.hpp"

#include <cstring>

namespace backplane::core::isolation {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double brief_limit_seconds = 20;
constexpr double slow_limit_seconds = 300;
/// How often a waiting caller looks for a cancellation, and for the server's end.
constexpr std::chrono::milliseconds nap{10};
/// How long a compilation may take to notice that it was cancelled, before its caller leaves.
constexpr Seconds cancellation_grace{0.2};

HeapHeader& make_header(SharedHeap& heap, const Logger& logger) {
    std::byte* start = heap.allocate(sizeof(HeapHeader)).release();
    HeapHeader& header = *new (start) HeapHeader{address_of(start)};
    for (const LogLevel level : {LogLevel::error, LogLevel::warning, LogLevel::info, LogLevel::debug}) {
        if (logger.is_enabled(level)) header.log_level = level;
    }
    return header;
}

std::string signal_name(int signal) {
    const char* abbreviation = sigabbrev_np(signal);
    if (abbreviation == nullptr) return concatenate("signal ", signal);
    return concatenate("SIG", abbreviation, " (", sigdescr_np(signal), ")");
}

}  // namespace

/// Waits for the server's turns during one call, with an eye on the hang limit and on cancellation.
class Link::Vigil {
public:
    Vigil(Link& link, const Channel& channel, std::string_view call, Pace pace, Cancellation cancellation)
        : link_(link),
          channel_(channel),
          call_(call),
          limit_(link.hang_limit_seconds_.value_or(pace == Pace::brief ? brief_limit_seconds
                                                                       : slow_limit_seconds)),
          cancellation_(cancellation) {
        channel_.mailbox().is_cancelled.store(0, std::memory_order_relaxed);
        notice_cancellation();
    }

    /// Throws `cancelled` if `may_leave` and the call is then abandoned.
    void wait(bool may_leave) {
        if (channel_.spin()) return;
        Clock::time_point before = Clock::now();
        for (Seconds silence{}; !channel_.sleep(nap);) {
            if (link_.is_lost_) link_.throw_if_lost();
            if (link_.process_.ending() && !channel_.is_my_turn())
                link_.throw_if_ended(concatenate("in ", call_));
            // A longer gap means that this process was frozen, and then the server may have been too.
            const Clock::time_point now = Clock::now();
            silence += std::min<Seconds>(now - std::exchange(before, now), 20 * nap);
            if (silence >= limit_) {
                link_.lose(concatenate("hung in ", call_, ": it was silent for the hang limit of ",
                                       limit_.count(), " s. If it is only slow, raise the limit"));
            }
            look_for_cancellation(may_leave);
        }
    }

    void look_for_cancellation(bool may_leave) {
        notice_cancellation();
        if (may_leave && cancelled_at_ && Clock::now() - *cancelled_at_ >= cancellation_grace &&
            channel_.abandon()) {
            fail(ErrorCode::cancelled, "the work was cancelled");
        }
    }

private:
    void notice_cancellation() {
        if (cancelled_at_ || !cancellation_.is_requested()) return;
        cancelled_at_ = Clock::now();
        channel_.mailbox().is_cancelled = 1;
    }

    Link& link_;
    const Channel& channel_;
    std::string_view call_;
    Seconds limit_;
    Cancellation cancellation_;
    std::optional<Clock::time_point> cancelled_at_;
};

Link::Lease::Lease(Link& link) : link_(link) {
    link.throw_if_lost();
    const std::scoped_lock lock(link.mutex_);
    const auto is_free = [](const Line& line) { return line.channel.is_my_turn(); };
    if (!link.idle_.empty()) {
        line_.splice(line_.end(), link.idle_, link.idle_.begin());
    } else if (const auto found = std::ranges::find_if(link.abandoned_, is_free);
               found != link.abandoned_.end()) {
        line_.splice(line_.end(), link.abandoned_, found);
    } else {
        SharedHeap::Block memory = link.heap_.allocate(sizeof(Mailbox));
        Mailbox& mailbox = *new (memory.get()) Mailbox;
        line_.push_back({std::move(memory), {mailbox, Side::host}, {}});
        link.process_.announce(address_of(&mailbox));
    }
}

Link::Lease::~Lease() {
    if (message().capacity() > largest_kept_message) message() = Bytes();
    message().clear();
    const std::scoped_lock lock(link_.mutex_);
    Lines& lines = channel().is_my_turn() ? link_.idle_ : link_.abandoned_;
    lines.splice(lines.begin(), line_);
}

Link::Link(std::string plugin, const ServerSettings& settings, std::uint64_t most_heap_bytes)
    : plugin_(std::move(plugin)),
      hang_limit_seconds_(settings.hang_limit_seconds),
      logger_(settings.logger),
      heap_(most_heap_bytes),
      header_(make_header(heap_, settings.logger)),
      process_(spawn_server(settings.program, plugin_, heap_.take_file()), settings.logger) {}

Link::~Link() {
    end_if_busy();
    call_quietly(calls::quit);
    if (!is_lost_) process_.await_end();  // The driver's exit handlers may have files to finish.
}

std::span<const std::byte> Link::exchange(Lease& lease, std::string_view call, Pace pace,
                                          const Services& services) {
    const Channel& channel = lease.channel();
    Vigil vigil(*this, channel, call, pace, services.cancellation);
    const bool may_leave = pace == Pace::compiling;
    if (!channel.send(MessageKind::request, lease.message(), [&] { vigil.wait(false); }))
        throw MalformedMessage();
    for (;;) {
        MessageKind kind = MessageKind::receipt;
        try {
            kind = channel.receive(lease.message(), [&] { vigil.wait(may_leave); });
        } catch (const std::bad_alloc&) {
            lose("gave an answer for which there was no memory");
        }
        if (const std::uint32_t logged = header_.messages_logged; messages_flushed_ != logged) {
            process_.flush_log();
            messages_flushed_ = logged;
        }
        if (kind == MessageKind::result) return lease.message();

        Reader reader(lease.message());
        const auto text = reader.read<std::string>();
        if (kind == MessageKind::failure) {
            const auto code = static_cast<ErrorCode>(reader.read<bp_code>());
            // Some drivers only work again in a new process.
            if (code == ErrorCode::device_lost) lose(concatenate("lost its device in ", call, ": ", text));
            if (static_cast<bp_code>(code) != BP_OK) throw Error(code, text);
        }
        if (kind != MessageKind::progress) throw MalformedMessage();
        const auto done = reader.read<std::size_t>();
        services.progress.report(text.c_str(), done, reader.read<std::size_t>());
        if (!channel.send(MessageKind::receipt, {}, [] {})) throw MalformedMessage();
        vigil.look_for_cancellation(may_leave);
    }
}

void Link::throw_if_lost() {
    if (!is_lost_) return throw_if_ended("between calls");
    const std::scoped_lock lock(mutex_);
    fail(ErrorCode::device_lost, loss_, ". Open the device again to restart it");
}

void Link::throw_if_ended(std::string_view when) {
    const std::optional<ChildProcess::Ending> ending = process_.ending();
    if (!ending) return;
    if (ending->exit_status) lose(concatenate("exited with status ", *ending->exit_status, ' ', when));
    const int signal = ending->signal.value_or(header_.fatal_signal);
    lose(signal != 0 ? concatenate("crashed ", when, " with ", signal_name(signal))
                     : concatenate("ended ", when));
}

void Link::reject_answer(std::string_view call) {
    lose(concatenate("gave a malformed answer in ", call, ", so its memory is probably corrupt"));
}

void Link::end_if_busy() noexcept {
    guarded(nullptr, [&] {
        std::unique_lock lock(mutex_);
        if (std::ranges::all_of(abandoned_, [](const Line& line) { return line.channel.is_my_turn(); }))
            return;
        lock.unlock();
        lose("was closed while it ignored a cancellation");
    });
}

void Link::lose(std::string_view what_it_did) {
    {
        const std::scoped_lock lock(mutex_);
        if (!is_lost_)
            guarded(nullptr, [&] { loss_ = concatenate("the plugin '", plugin_, "' ", what_it_did); });
        is_lost_ = true;
    }
    // The device must be free before anybody opens it again.
    process_.kill();
    process_.await_end();
    throw Error(ErrorCode::device_lost, loss_);
}

}  // namespace backplane::core::isolation
