#pragma once

#include <backplane/api/reports.hpp>

#include "cache/compiled_file.hpp"
#include "runtime/device.hpp"
#include "verify/findings.hpp"

namespace backplane::core {

class Runtime;

/// Gets the kernels of one compiled model: from its compiled file, from the cache, or else from their
/// providers. Any thread may call any method.
class KernelCompiler {
public:
    /// `given` may be null. If `collected` is not, each kernel of its target's plugin is added to it.
    KernelCompiler(std::shared_ptr<Runtime> runtime, CompilationOptions options,
                   std::shared_ptr<const Precompiled> given, Precompiled* collected);

    [[nodiscard]] const CompilationOptions& options() const { return options_; }
    [[nodiscard]] const std::shared_ptr<Findings>& findings() const { return findings_; }

    /// Never null.
    std::unique_ptr<CustomKernel> obtain(const Device& device, const Graph& subgraph,
                                         const Services& services);

    void count(const CompilerStats& more);
    [[nodiscard]] CompilerStats statistics() const;

private:
    struct Job;

    std::unique_ptr<CustomKernel> compile(const Job& job);
    std::unique_ptr<CustomKernel> compile_for_file(Job& job);
    /// These give null if they have none that can be restored.
    std::unique_ptr<CustomKernel> from_file(Job& job);
    std::unique_ptr<CustomKernel> from_cache(Job& job);
    void add_to_cache(Job& job, const CustomKernel& kernel);
    [[nodiscard]] std::string cache_key(Job& job) const;

    std::shared_ptr<Runtime> runtime_;
    CompilationOptions options_;
    std::shared_ptr<const Precompiled> given_;
    Precompiled* collected_;
    std::shared_ptr<Findings> findings_ = std::make_shared<Findings>();
    mutable std::mutex mutex_;
    CompilerStats statistics_;
};

}  // namespace backplane::core
