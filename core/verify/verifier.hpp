#pragma once

#include <functional>

#include "verify/device_run.hpp"
#include "verify/findings.hpp"

namespace backplane::core {

/// Holds the executions of one kernel against the interpreter. Any thread may call any method.
class Verifier {
public:
    Verifier(Suspect device, Graph subgraph, std::shared_ptr<Findings> findings);

    /// Calls `launch`, which starts `execution`, and waits for its end. Throws `ErrorCode::mismatch` if the
    /// outputs are wrong.
    void watch(const Execution& execution, const std::function<void()>& launch) const;

private:
    [[nodiscard]] HostTensors read(const Execution& execution, std::span<const DeviceBuffer> buffers,
                                   std::span<const ValueId> values, const SymbolValues& symbols) const;
    /// Absent, with the reason noted, if the interpreter cannot compute them.
    [[nodiscard]] std::optional<HostTensors> expected_outputs(const HostTensors& inputs,
                                                              const SymbolValues& symbols,
                                                              Cancellation cancellation) const;
    void check(const HostTensors& inputs, const HostTensors& actual, const SymbolValues& symbols,
               const Services& services) const;

    Suspect device_;
    Graph subgraph_;
    std::vector<std::string> symbols_;
    std::shared_ptr<Findings> findings_;
};

}  // namespace backplane::core
