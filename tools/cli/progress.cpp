#include "progress.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <sstream>
#include <utility>

#include <fmt/format.h>
#include <indicators/progress_bar.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include "interruption.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto first_delay = 300ms;
constexpr auto redraw_interval = 100ms;
constexpr const char* erase_line = "\r\033[K";

std::size_t terminal_columns() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Cut to fit, because a line that wraps cannot be erased.
std::string bar_line(const std::string& stage, double fraction, std::chrono::seconds elapsed) {
    namespace option = indicators::option;
    // The library measures the terminal of standard output, so it draws into a string.
    std::ostringstream drawing;
    indicators::ProgressBar bar{option::BarWidth{24}, option::ShowPercentage{true}, option::Stream{drawing}};
    bar.set_progress(static_cast<std::size_t>(std::clamp(fraction, 0.0, 1.0) * 100));
    const std::string drawn = drawing.str();
    const std::size_t start = drawn.find('[');
    const std::string line = fmt::format("{} {}s  {}", drawn.substr(start, drawn.find('%') + 1 - start),
                                         elapsed.count(), printable(stage));
    return fmt::format("{:.{}}", line, terminal_columns() - 1);
}

}  // namespace

Progress::Progress() {
    if (isatty(STDERR_FILENO) == 0) return;
    painter_ = std::jthread([this](const std::stop_token& stop) { redraw_until(stop); });
}

Progress::~Progress() {
    hide();
}

void Progress::show(std::string_view stage, double fraction) {
    const std::scoped_lock lock(mutex_);
    stage_ = stage;
    fraction_ = fraction;
}

void Progress::hide() {
    interrupt([this] { stage_.clear(); });
}

void Progress::interrupt(const std::function<void()>& print) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
    print();
}

void Progress::redraw_until(const std::stop_token& stop) {
    const auto start = std::chrono::steady_clock::now();
    std::condition_variable_any alarm;
    std::unique_lock lock(mutex_);
    const auto stopped = [&] { return stop.stop_requested(); };
    for (auto delay = first_delay; !alarm.wait_for(lock, stop, delay, stopped); delay = redraw_interval) {
        if (stage_.empty()) continue;
        const auto elapsed =
            std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
        const std::string stage = InterruptionRequest::is_made() ? "cancelling (Ctrl-C again quits)" : stage_;
        std::fputs((erase_line + bar_line(stage, fraction_, elapsed)).c_str(), stderr);
        drawn_ = true;
    }
}

}  // namespace backplane::cli
