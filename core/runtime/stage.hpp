#pragma once

#include <backplane/api/reports.hpp>

#include "partition/subgraphs.hpp"
#include "runtime/kernel_compiler.hpp"
#include "runtime/variant_cache.hpp"

namespace backplane::core {

class Verifier;

/// A provider's kernel, with what the host knows about it.
class Kernel {
public:
    Kernel(std::shared_ptr<Device> device, const Graph& subgraph, KernelCompiler& compiler,
           const Services& services);
    /// The host's own code, which works in the memory of `device`.
    Kernel(std::shared_ptr<Device> device, const Graph& subgraph, std::unique_ptr<CustomKernel> code);

    /// The kernels that it runs then answer for their own time and failures.
    [[nodiscard]] bool is_the_hosts() const { return is_the_hosts_; }
    /// The values of this kernel's symbols, in its order.
    [[nodiscard]] Integers arguments(const SymbolValues& symbols) const;
    void warm_up(const SymbolValues& symbols, const Services& services) const;
    [[nodiscard]] std::unique_ptr<KernelState> prepare(const Integers& arguments,
                                                       const Services& services) const;
    void execute(const Execution& execution) const;
    [[nodiscard]] KernelReport report() const;

private:
    void launch(const Execution& execution) const;
    void launch_and_time(const Execution& execution) const;
    /// Runs a call that may change how much the code holds on its device, and counts that anew.
    void load(const std::function<void()>& call) const;

    std::shared_ptr<Device> device_;
    std::uint64_t number_ = device_->kernels_made++;  ///< Sets it apart in a profile.
    std::vector<Origin> nodes_;
    std::uint64_t weight_bytes_ = 0;  ///< What it counts as if its provider gives no figure.
    mutable Charge charge_{device_.get()};
    std::unique_ptr<CustomKernel> code_;
    std::shared_ptr<const Verifier> verifier_;  ///< Null unless executions are verified.
    std::vector<std::string> symbols_;
    KernelInfo known_;
    bool is_the_hosts_ = false;
    mutable RunStatistics times_;
};

/// One subgraph of a program. Any thread may call any method.
class Stage {
public:
    /// Compiles now, unless the device needs shapes that are not known yet.
    Stage(std::shared_ptr<Device> device, Subgraph subgraph, std::shared_ptr<KernelCompiler> compiler,
          const Services& services);
    /// For control flow that the host drives.
    Stage(std::shared_ptr<Device> device, Subgraph subgraph, std::unique_ptr<CustomKernel> driver);

    [[nodiscard]] const std::shared_ptr<Device>& device() const { return device_; }
    /// The user's nodes that it covers, wholly or in part.
    [[nodiscard]] const std::vector<Origin>& nodes() const { return nodes_; }
    /// Values of the program's graph.
    [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
    [[nodiscard]] const std::vector<ValueId>& outputs() const { return outputs_; }

    [[nodiscard]] std::shared_ptr<const Kernel> kernel_for(const SymbolValues& symbols,
                                                           const CompileTerms& terms) const;
    /// The most recently chosen one last.
    [[nodiscard]] std::vector<std::shared_ptr<const Kernel>> kernels() const;

private:
    [[nodiscard]] std::shared_ptr<const Kernel> compile(const Graph& subgraph,
                                                        const Services& services) const;

    std::shared_ptr<Device> device_;
    std::shared_ptr<KernelCompiler> compiler_;
    std::vector<Origin> nodes_;
    std::vector<ValueId> inputs_;
    std::vector<ValueId> outputs_;
    std::shared_ptr<const Kernel> for_all_shapes_;
    /// These three serve only where there is no kernel for all shapes.
    Graph subgraph_;
    std::vector<std::string> symbols_;
    mutable VariantCache<Kernel> by_shape_;
};

}  // namespace backplane::core
