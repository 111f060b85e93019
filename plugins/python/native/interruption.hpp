#pragma once

#include "bridge.hpp"

// Python acts on a signal only between its own instructions, so a long call has to end before Ctrl-C works.

namespace backplane::python {

/// While it lives, Ctrl-C cancels the run of a context, which may be null, and work that has the monitor.
/// That holds only where Python would raise KeyboardInterrupt: in the main thread, and under the default
/// handler.
class Interruption {
public:
    /// Needs the GIL.
    explicit Interruption(bp_context* context);
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption();

    [[nodiscard]] Monitor monitor() const;

private:
    bool is_watching_;
};

/// Makes `work(monitor)` a `LibraryCall` that Ctrl-C ends with KeyboardInterrupt.
template <typename Work>
auto interruptibly(const Work& work, bp_context* context = nullptr) try {
    const Interruption interruption(context);
    const LibraryCall call;
    return work(interruption.monitor());
} catch (const Error&) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    throw;
}

}  // namespace backplane::python
