#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace backplane::cli {

/// A bar on standard error, if that is a terminal. It appears only once work has gone on for a while,
/// and leaves no trace. Any thread may call any method.
class Progress {
public:
    Progress();
    ~Progress();

    void show(std::string_view stage, double fraction = 0);
    /// Until the next `show`. Call this before printing a report.
    void hide();
    /// Keeps the bar out of the way of what `print` writes.
    void interrupt(const std::function<void()>& print);

private:
    void redraw_until(const std::stop_token& stop);

    std::mutex mutex_;
    std::string stage_;  ///< Empty while hidden.
    double fraction_ = 0;
    bool drawn_ = false;
    std::jthread painter_;
};

}  // namespace backplane::cli
