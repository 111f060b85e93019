#pragma once

#include "import/piece.hpp"
#include "partition/partition.hpp"
#include "runtime/buckets.hpp"
#include "runtime/device_choice.hpp"
#include "runtime/program.hpp"

namespace backplane::core {

struct CompileRequest {
    std::string devices;  ///< In order of priority. Empty means "auto".
    Settings pins;        ///< From a node's name to a device's.
    bool no_fallback = false;
    bool no_compiling_in_runs = false;
    CompilationOptions options;
    bool no_options_from_file = false;
    std::vector<BucketRequest> buckets = {};
    Promises promises = {};
    std::shared_ptr<const Precompiled> precompiled = {};
    Precompiled* collected = nullptr;     ///< See `KernelCompiler`.
    std::shared_ptr<Device> target = {};  ///< One that only compiles, instead of `devices`.
};

/// Turns the lowerings of one model into programs. Any thread may call any method.
class ProgramCompiler {
public:
    /// Starts the devices that were asked for, and throws if one cannot start.
    ProgramCompiler(std::shared_ptr<Runtime> runtime, const Scope& model, const CompileRequest& request);

    [[nodiscard]] Runtime& runtime() const { return *runtime_; }
    [[nodiscard]] const SourceModel& source() const { return *source_; }
    [[nodiscard]] const KernelCompiler& kernel_compiler() const { return *kernels_; }
    /// Where state is kept between runs. Null is the host.
    [[nodiscard]] std::shared_ptr<const Device> home() const;
    [[nodiscard]] bool wants_fixed_shapes() const {
        return std::ranges::any_of(
            wanted_, [](const auto& device) { return device->capability().static_shapes_only; });
    }
    [[nodiscard]] CompileTerms::Mode mode_in_runs() const { return mode_in_runs_; }
    /// The user's nodes in the model's order, with those of bodies and functions.
    [[nodiscard]] const std::vector<Origin>& nodes() const { return nodes_; }
    /// A report for each fusion rule, with these totals.
    [[nodiscard]] std::vector<RuleReport> rule_reports(const std::vector<RuleReport>& totals) const;

    /// After a setback it places the graph anew, under tighter restrictions. It never throws a `Setback`.
    [[nodiscard]] std::shared_ptr<const Program> compile(const Graph& graph, Restrictions restrictions,
                                                         const CompileTerms& terms) const;
    /// The user's nodes that would fall back, each with the reason. It compiles nothing.
    [[nodiscard]] std::map<Origin, std::string> declined_nodes(Graph graph) const;
    /// Whether one of the devices that were asked for computes in the type.
    [[nodiscard]] bool computes_in(DataType element) const;
    /// Whether the request allows any device after the one that has had it.
    [[nodiscard]] bool may_move_after(const Setback& setback) const;

private:
    /// The first of the chosen devices that computes on the host and has a cap, or null.
    [[nodiscard]] Payer payer() const;
    /// The wanted devices, the host, `fallbacks`, the interpreter, `authors` and the pinned devices, each
    /// once.
    [[nodiscard]] PartitionRequest line_up(const Devices& fallbacks, const Devices& authors,
                                           Devices& devices) const;
    /// The devices of the plugins whose operators the graph uses, and which have no decomposition.
    [[nodiscard]] Devices open_authors(const Graph& graph) const;
    [[nodiscard]] std::shared_ptr<Program> compile_quietly(Graph graph, const CompileTerms& terms,
                                                           Requirements requirements,
                                                           Restrictions& restrictions) const;
    /// Runs the passes and the fusion rules, whose reports it gives.
    std::vector<RuleReport> improve(Graph& graph, Requirements requirements, CompilerStats& counts) const;
    /// Sets `devices` to those that the partition's numbers stand for.
    [[nodiscard]] Partition divide(const Graph& graph, const Restrictions& restrictions,
                                   Devices& devices) const;
    void add_driven_stage(Program& program, Subgraph subgraph, const CompileTerms& terms,
                          Restrictions& restrictions) const;
    /// Returns whether any nodes have had to move.
    bool warn_of_moves(const Program& program) const;
    void warn_of_fallback(const Program& program) const;

    std::shared_ptr<Runtime> runtime_;
    std::shared_ptr<const SourceModel> source_;
    std::shared_ptr<const CustomOperators> custom_;
    std::shared_ptr<KernelCompiler> kernels_;
    std::vector<Origin> nodes_;
    bool no_fallback_;
    bool is_for_a_file_;
    CompileTerms::Mode mode_in_runs_;
    Promises promises_;
    Devices wanted_;
    Devices passed_over_;  ///< They were wanted too, and are lined up only to give their reason.
    std::shared_ptr<Device> host_;
    std::shared_ptr<Device> interpreter_;  ///< Null if it is denied.
    std::map<std::string, std::shared_ptr<Device>> pins_;
    std::vector<ActiveRule> rules_;
    mutable std::atomic<bool> has_warned_ = false;
    mutable std::atomic<bool> has_warned_of_room_ = false;
};

}  // namespace backplane::core
