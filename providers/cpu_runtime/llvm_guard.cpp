#include "cpu_runtime/llvm_guard.hpp"

#include <mutex>

#include <llvm/Support/ErrorHandling.h>
#include <sys/mman.h>

#include <backplane/error.hpp>

namespace backplane::cpu_runtime {
namespace {

/// Installs the handlers as the library is loaded, before anything calls LLVM.
const struct Handlers {
    Handlers() noexcept {
        llvm::install_fatal_error_handler(give_up);
        llvm::install_bad_alloc_error_handler(run_out_of_memory);
    }

    static void give_up(void* /*context*/, const char* reason, bool /*is_bug*/) {
        fail(ErrorCode::compile_failed, "LLVM failed: ", reason);
    }
    static void run_out_of_memory(void* /*context*/, const char* /*reason*/, bool /*is_bug*/) {
        throw std::bad_alloc();
    }
} handlers;

std::mutex start_mutex;
std::atomic<bool> is_start_unfinished = false;

/// A start that fails cannot be repeated, so none begins when memory is short.
void expect_room_to_start() {
    constexpr std::size_t room = 16 << 20;
    void* trial = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED) fail(ErrorCode::out_of_memory, "there is too little memory to start LLVM");
    munmap(trial, room);
}

}  // namespace

void LlvmStart::once(const std::function<void()>& start) {
    if (has_run_ && !is_start_unfinished) return;
    const std::scoped_lock lock(start_mutex);
    if (is_start_unfinished)
        fail(ErrorCode::compile_failed, "LLVM failed as it started, and cannot run again in this process");
    if (has_run_) return;
    expect_room_to_start();
    is_start_unfinished = true;
    start();
    is_start_unfinished = false;
    has_run_ = true;
}

}  // namespace backplane::cpu_runtime
