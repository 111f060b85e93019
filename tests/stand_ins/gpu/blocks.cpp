#include "blocks.hpp"

#include <array>
#include <deque>
#include <memory>

#include <ucontext.h>

namespace stand_in {
namespace {

constexpr std::size_t stack_bytes = 256 << 10;

/// For the compiler's own jumps, which unlike `swapcontext` make no system call.
using Resumption = std::array<void*, 5>;

struct Fiber {
    std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
    Resumption resumption{};
    bool is_done = true;
    unsigned long long offered = 0;
};

struct Meeting {
    unsigned arrived = 0;
    unsigned held = 0;
};

std::deque<Fiber> fibers;
Resumption scheduler;
Entry current_entry;
StandInLaunch current;
unsigned block_threads;
unsigned warp_threads;
Meeting block_meeting;
std::array<Meeting, 32> warp_meetings;
std::array<const void*, 1024> shown;
bool has_progressed;

[[gnu::noinline]] void jump_to(Resumption& target) {
    __builtin_longjmp(target.data(), 1);
}

void save_and_jump(Resumption& own, Resumption& target) {
    if (__builtin_setjmp(own.data()) == 0) jump_to(target);
}

// Through pointers, so that no caller counts on a register that a function seems to leave alone.
void (*volatile switch_from)(Resumption&, Resumption&) = save_and_jump;

void yield() {
    switch_from(fibers[current.thread.x].resumption, scheduler);
}

void meet(Meeting& meeting, unsigned members) {
    const unsigned number = meeting.held;
    has_progressed = true;
    if (++meeting.arrived == members) meeting = {0, number + 1};
    while (meeting.held == number) yield();
}

unsigned long long shuffle_xor(unsigned long long bits, int distance) {
    const unsigned thread = current.thread.x;
    Meeting& warp = warp_meetings.at(thread / warp_threads);
    fibers[thread].offered = bits;
    meet(warp, warp_threads);
    // As on a GPU, a lane beyond the warp gives the thread's own value.
    if (static_cast<unsigned>(distance) < warp_threads)
        bits = fibers[thread ^ static_cast<unsigned>(distance)].offered;
    meet(warp, warp_threads);
    return bits;
}

const void* const* show(const void* own) {
    const unsigned warp = current.thread.x / warp_threads;
    shown.at(current.thread.x) = own;
    meet(warp_meetings.at(warp), warp_threads);
    return &shown.at(std::size_t{warp} * warp_threads);
}

[[noreturn]] void serve() {
    while (true) {
        yield();
        current_entry(&current);
        fibers[current.thread.x].is_done = has_progressed = true;
    }
}

void enter_new_fiber(unsigned thread) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = fibers[thread].stack.get(), .ss_size = stack_bytes};
    makecontext(&context, serve, 0);
    current.thread.x = thread;
    if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&context);
}

void (*volatile start_fiber)(unsigned) = enter_new_fiber;

}  // namespace

bool run_block(Entry entry, StandInLaunch launch, unsigned threads, unsigned warp) {
    current_entry = entry;
    current = launch;
    current.barrier = [] { meet(block_meeting, block_threads); };
    current.shuffle_xor = shuffle_xor;
    current.show = show;
    current.warp = warp;
    block_threads = threads;
    warp_threads = warp;
    block_meeting = {};
    warp_meetings = {};
    while (fibers.size() < threads) {
        fibers.emplace_back();
        start_fiber(static_cast<unsigned>(fibers.size() - 1));
    }
    for (unsigned thread = 0; thread < threads; ++thread) fibers[thread].is_done = false;
    for (bool is_running = true; is_running;) {
        is_running = has_progressed = false;
        for (unsigned thread = 0; thread < threads; ++thread) {
            current.thread.x = thread;
            if (!fibers[thread].is_done) switch_from(scheduler, fibers[thread].resumption);
            is_running = is_running || !fibers[thread].is_done;
        }
        if (is_running && !has_progressed) {
            fibers.clear();
            return false;
        }
    }
    return true;
}

}  // namespace stand_in
