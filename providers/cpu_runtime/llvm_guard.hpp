#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <tuple>

// Where this library's own copy of LLVM would end the process, it throws: `ErrorCode::compile_failed` or
// `std::bad_alloc`. LLVM is built without exceptions, so its frames clean nothing up as one passes.

namespace backplane::cpu_runtime {

/// If an exception ends its scope, the object may be half updated. It is then leaked, and not destroyed.
template <typename Object>
class LeakOnThrow {
public:
    explicit LeakOnThrow(std::unique_ptr<Object>& owner) : owner_(owner) {}
    LeakOnThrow(const LeakOnThrow&) = delete;
    LeakOnThrow& operator=(const LeakOnThrow&) = delete;
    ~LeakOnThrow() {
        if (std::uncaught_exceptions() > exceptions_) std::ignore = owner_.release();
    }

private:
    std::unique_ptr<Object>& owner_;
    int exceptions_ = std::uncaught_exceptions();
};

/// Work that fills LLVM's global tables. It is done apart from compiling, so that a compilation which fails
/// holds none of their locks.
class LlvmStart {
public:
    /// Any thread may call it. If any start has failed midway, it throws rather than wait for such a lock.
    void once(const std::function<void()>& start);

private:
    std::atomic<bool> has_run_ = false;
};

}  // namespace backplane::cpu_runtime
