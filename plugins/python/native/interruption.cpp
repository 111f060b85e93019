#include "interruption.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace backplane::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Asking the system before every run would add a twentieth to the smallest ones.
constexpr std::chrono::milliseconds between_inspections{1};

std::atomic<void (*)(int)> pythons_handler = nullptr;
std::atomic<bool> was_interrupted = false;
std::atomic<bp_context*> running = nullptr;
/// Any thread may get the signal, and the context must outlast its handler.
std::atomic<int> handlers_at_work = 0;

void handle(int number) {
    pythons_handler.load()(number);
    ++handlers_at_work;
    was_interrupted = true;
    if (bp_context* context = running) bp_context_cancel(context, nullptr);
    --handlers_at_work;
}

void forget_the_parents_run() {
    running = nullptr;
    handlers_at_work = 0;
}

bool is_main_thread() {
    static thread_local const bool is_main = syscall(SYS_gettid) == getpid();
    return is_main;
}

bool raises_keyboard_interrupt() {
    const nb::module_ signals = nb::module_::import_("signal");
    const nb::object usual = signals.attr("default_int_handler");
    return signals.attr("getsignal")(SIGINT).is(usual);
}

/// It stays in front of Python's handler, until `signal.signal` replaces it.
void install_handler() {
    struct sigaction action{};
    sigaction(SIGINT, nullptr, &action);
    const auto present = action.sa_handler;
    const bool is_plain = (action.sa_flags & SA_SIGINFO) == 0 && present != SIG_DFL && present != SIG_IGN;
    if (present == handle || !is_plain || !raises_keyboard_interrupt()) return;
    if (pythons_handler.load() == nullptr) {
        pythons_handler = present;
        pthread_atfork(nullptr, nullptr, forget_the_parents_run);
    }
    // Any other is a library's, which may well call ours.
    if (present != pythons_handler.load()) return;
    action.sa_handler = handle;
    sigaction(SIGINT, &action, nullptr);
}

}  // namespace

Interruption::Interruption(bp_context* context) : is_watching_(is_main_thread()) {
    if (!is_watching_) return;
    static Clock::time_point next_inspection;
    if (const Clock::time_point now = Clock::now(); now >= next_inspection) {
        next_inspection = now + between_inspections;
        install_handler();
    }
    was_interrupted = false;
    running = context;
}

Interruption::~Interruption() {
    if (!is_watching_) return;
    running = nullptr;
    while (handlers_at_work != 0) std::this_thread::yield();
}

Monitor Interruption::monitor() const {
    if (!is_watching_) return {};
    return {.is_cancelled = [] { return was_interrupted.load(); }};
}

}  // namespace backplane::python
