#pragma once

#include "runtime/model.hpp"
#include "runtime/routine.hpp"

namespace backplane::core {

struct SizeRange {
    std::int64_t first;
    std::int64_t last;
    std::int64_t step;
};

/// Finds inputs or outputs by name, however many there are.
class PortIndex {
public:
    /// Both arguments, which are those of `find_port`, must outlive it.
    PortIndex(const std::vector<Declaration>& ports, std::string_view kind) : ports_(ports), kind_(kind) {
        for (std::size_t index = 0; index < ports.size(); ++index)
            positions_.emplace(ports[index].name, index);
    }

    [[nodiscard]] std::size_t find(std::string_view name) const {
        const auto found = positions_.find(name);
        return found != positions_.end() ? found->second : find_port(ports_, name, kind_);
    }

private:
    const std::vector<Declaration>& ports_;
    std::string_view kind_;
    std::map<std::string_view, std::size_t> positions_;
};

/// A model with all that has been compiled of it. Any thread may call any method.
class CompiledModel {
public:
    /// The model is linked.
    CompiledModel(std::shared_ptr<Runtime> runtime, const Model& model, const CompileRequest& request,
                  const CompileTerms& terms);

    [[nodiscard]] const SourceModel& source() const { return compiler_.source(); }
    [[nodiscard]] Runtime& runtime() const { return compiler_.runtime(); }
    [[nodiscard]] const Logger& logger() const { return compiler_.runtime().logger(); }
    [[nodiscard]] Executor executor() const { return compiler_.runtime().executor(); }
    [[nodiscard]] const KernelCompiler& kernel_compiler() const { return compiler_.kernel_compiler(); }
    [[nodiscard]] CompileTerms::Mode mode_in_runs() const { return compiler_.mode_in_runs(); }
    [[nodiscard]] std::shared_ptr<const Device> home() const { return compiler_.home(); }
    [[nodiscard]] const Routine& routine() const { return routine_; }
    [[nodiscard]] const Buckets& buckets() const { return buckets_; }
    [[nodiscard]] const PortIndex& inputs() const { return inputs_; }
    [[nodiscard]] const PortIndex& outputs() const { return outputs_; }
    [[nodiscard]] bool draws_random_numbers() const { return draws_random_numbers_; }

    /// Finds or compiles what inputs of these shapes need. Throws if that depends on more than the shapes.
    [[nodiscard]] Resolution resolve(const std::vector<Integers>& shapes, const CompileTerms& terms) const;
    void warm_up(const std::map<std::string, SizeRange>& ranges, const CompileTerms& terms) const;

    /// Describes what was most recently chosen.
    [[nodiscard]] Explanation explain() const;
    [[nodiscard]] ModelStats statistics() const;

private:
    ProgramCompiler compiler_;
    Routine routine_;
    Buckets buckets_;
    PortIndex inputs_;
    PortIndex outputs_;
    bool draws_random_numbers_;
    std::string reason_to_wait_;  ///< Why nothing is compiled before the inputs are known.
};

}  // namespace backplane::core
