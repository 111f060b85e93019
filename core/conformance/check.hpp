#pragma once

#include <functional>

#include <backplane/sdk/discovery.hpp>

namespace backplane::core::conformance {

/// The device that is being checked.
struct Subject {
    HardwareDevice device;
    /// Its provider, initialised. It shuts down when the last holder lets go, unless the runtime uses it too.
    std::function<std::shared_ptr<CustomHardwareProvider>()> open;
    /// Its plugin's custom operators and fusion rules; null if it has none.
    std::function<std::shared_ptr<OperatorLibrary>()> operators;
    CompilationOptions options;
    Executor executor;
    std::uint64_t seed = 0;
    bool is_isolated = false;
};

struct Outcome {
    enum class Result : std::uint8_t {
        passed,
        wrong,
        refused,  ///< The device does not claim the operation for this type.
        skipped,  ///< The device has nothing of what the check is about, such as streams.
    };

    Result result = Result::passed;
    std::string message;  ///< What was wrong, or why nothing was checked.
};

struct Check {
    /// A path such as "operations/add/f32" or "memory/alignment". The first part is its group.
    std::string name;
    /// Set for a check of one operation on one type.
    std::string operation;
    std::optional<DataType> type;
    bool is_primitive = false;
    /// Gives the same outcome whichever checks ran before. What it throws counts as wrong.
    std::function<Outcome(const Subject&)> run;
};

/// The same list for every device.
const std::vector<Check>& all_checks();

}  // namespace backplane::core::conformance
