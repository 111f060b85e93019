#pragma once

#include "cases.hpp"
#include "session.hpp"

// Running one model again and again, for `bench` and `profile`.

namespace backplane::cli {

struct Timings {
    std::vector<double> times;
    double runs_per_second;
};

/// A context with its inputs, which are the same in every run.
struct Caller {
    Context context;
    std::vector<NamedValue> first_state;

    /// Returns the milliseconds that it took, without setting the state back.
    double run();
    /// For a part of the time that is to be timed, unless a number of runs is asked for.
    void settle(const RepeatArguments& arguments);
    /// `progress` may be null.
    Timings time_runs(const RepeatArguments& arguments, Progress* progress);
};

/// A compiled model, and the inputs of its case or random ones.
class Workload {
public:
    Workload(Session& session, Subject subject, const RepeatArguments& arguments);

    /// It has run once.
    Caller make_caller();
    /// With --resident, tensors then stay on the device, as they do for a caller who computes there too.
    void place_tensors(Caller& caller) const;

    [[nodiscard]] const CompiledModel& compiled() const { return compiled_; }
    /// The time that reading or making up the inputs took.
    [[nodiscard]] double inputs_ms() const { return inputs_ms_; }
    [[nodiscard]] std::string inputs_text() const;
    /// Empty if the case has none.
    [[nodiscard]] std::vector<NamedValue> expected_outputs() const;

private:
    Model prepare();

    Session& session_;
    Subject subject_;
    const RepeatArguments& arguments_;
    Signature signature_;
    std::vector<NamedValue> inputs_;
    double inputs_ms_ = 0;
    CompiledModel compiled_;  ///< Last, since `prepare` sets the others.
};

}  // namespace backplane::cli
