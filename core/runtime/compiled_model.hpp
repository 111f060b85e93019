#pragma once

#include "runtime/buffers.hpp"
#include "runtime/model.hpp"
#include "runtime/program_compiler.hpp"

namespace backplane::core {

/// What runs for one set of inputs.
struct Resolution {
    std::shared_ptr<const Program> program;
    std::vector<std::shared_ptr<const Kernel>> kernels;  ///< By stage.
    SymbolValues symbols;
    std::map<std::size_t, Weight> assumed_elements;  ///< Of the inputs that the program took as constants.
};

struct SizeRange {
    std::int64_t first;
    std::int64_t last;
    std::int64_t step;
};

/// A model with all that has been compiled of it. Any thread may call any method.
class CompiledModel {
public:
    CompiledModel(std::shared_ptr<Runtime> runtime, const Model& model, const CompileRequest& request,
                  const CompileTerms& terms);

    [[nodiscard]] const SourceModel& source() const { return compiler_.source(); }
    [[nodiscard]] Executor executor() const { return compiler_.runtime().executor(); }
    [[nodiscard]] const KernelCompiler& kernel_compiler() const { return compiler_.kernel_compiler(); }
    [[nodiscard]] CompileTerms::Mode mode_in_runs() const { return mode_in_runs_; }

    /// Finds or compiles what inputs of these shapes need. `tensors` holds them, or is empty if only
    /// their shapes are known.
    [[nodiscard]] Resolution resolve(const std::vector<Integers>& shapes,
                                     std::span<const SharedTensor> tensors, const CompileTerms& terms) const;
    void warm_up(const std::map<std::string, SizeRange>& ranges, const CompileTerms& terms) const;

    /// Describes the program for all inputs, or else the most recently chosen one.
    [[nodiscard]] Explanation explain() const;
    [[nodiscard]] ModelStats statistics() const;

private:
    /// A program, or else what the importer has to be told to make one.
    struct Lowering {
        std::shared_ptr<const Program> program;
        std::optional<NeedsSpecialization> need;
    };

    [[nodiscard]] std::shared_ptr<const Lowering> specialize(const Specialization& facts,
                                                             const CompileTerms& terms) const;
    /// The one that `explain` describes last.
    [[nodiscard]] std::vector<std::shared_ptr<const Program>> programs() const;

    ProgramCompiler compiler_;
    CompileTerms::Mode mode_in_runs_;
    std::shared_ptr<const Lowering> general_;
    mutable VariantCache<Lowering> specialized_;
};

}  // namespace backplane::core
