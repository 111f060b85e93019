#include "runtime/program_compiler.hpp"

#include <backplane/suggestion.hpp>

#include "import/lowering/custom_operators.hpp"
#include "import/messages.hpp"
#include "import/normalize.hpp"
#include "partition/costs.hpp"
#include "passes/passes.hpp"
#include "passes/storage_types.hpp"
#include "plugins/names.hpp"
#include "runtime/device_options.hpp"
#include "runtime/region_driver.hpp"

namespace backplane::core {
namespace {

std::uint64_t weight_bytes(const SourceModel& source) {
    std::uint64_t bytes = 0;
    for (const auto& [name, tensor] : source.initializers) bytes += tensor.elements->bytes().size();
    return bytes;
}

std::vector<Origin> nodes_of(const SourceModel& source) {
    std::vector<Origin> nodes;
    std::set<Origin> seen;
    for (const SourceNode& outer : source.nodes) {
        for_each_within(outer, [&](const SourceNode& node) {
            if (seen.insert(origin_of(node)).second) nodes.push_back(origin_of(node));
        });
    }
    return nodes;
}

/// The nodes of a body go where their owner is pinned, unless they have pins of their own.
void pass_on_pin(const SourceNode& node, std::shared_ptr<Device> device,
                 std::map<std::string, std::shared_ptr<Device>>& pins) {
    if (device || pins.contains(node.name)) device = pins.try_emplace(node.name, device).first->second;
    for (const auto& attribute : node.attributes) {
        if (const Body* body = std::get_if<Body>(&attribute.second)) {
            for (const SourceNode& inner : (*body)->nodes) pass_on_pin(inner, device, pins);
        }
    }
}

/// What a stage hands on has no name if it lies inside one of the user's nodes.
void name_inner_tensors(Graph& graph) {
    for (const Node& node : graph.nodes) {
        for (const ValueId output : node.outputs) {
            std::string& name = graph.values[output].name;
            if (name.empty() && !node.origins.empty())
                name = concatenate("(in ", node.origins.back().name, ')');
        }
    }
}

/// Such as "2 on a:0, 5 on b:0".
std::string nodes_by_device(const Program& program) {
    std::map<std::string, std::size_t> counts;
    for (const auto& placement : program.placements) ++counts[placement.second.device];
    std::string text;
    for (const auto& [device, count] : counts)
        text += concatenate(text.empty() ? "" : ", ", count, " on ", device);
    return text;
}

Graph without_computation(Graph graph) {
    const std::set<ValueId> outputs(graph.outputs.begin(), graph.outputs.end());
    std::erase_if(graph.nodes, [&](const Node& node) {
        return node.op != Op::constant || !outputs.contains(node.output());
    });
    graph.nodes.shrink_to_fit();
    return graph;
}

}  // namespace

ProgramCompiler::ProgramCompiler(std::shared_ptr<Runtime> runtime, const Scope& model,
                                 const CompileRequest& request)
    : runtime_(std::move(runtime)),
      source_(model.model),
      custom_(model.custom),
      kernels_(std::make_shared<KernelCompiler>(runtime_, request.options, request.precompiled,
                                                request.collected)),
      nodes_(nodes_of(*source_)),
      no_fallback_(request.no_fallback),
      is_for_a_file_(request.collected != nullptr),
      mode_in_runs_(request.no_compiling_in_runs ? CompileTerms::Mode::forbidden
                                                 : CompileTerms::Mode::allowed),
      promises_(request.promises),
      wanted_(request.target ? Devices{request.target}
                             : open_wanted(*runtime_, request.devices, weight_bytes(*source_), promises_)),
      host_(make_host_device()),
      interpreter_(open_interpreter(*runtime_)) {
    const auto falls_short = [&](const auto& device) { return !promises_.objection_to(*device).empty(); };
    std::ranges::copy_if(wanted_, std::back_inserter(passed_over_), falls_short);
    std::erase_if(wanted_, falls_short);
    Devices chosen = wanted_;
    std::set<std::string_view> names;
    for (const Origin& node : nodes_) names.insert(node.name);
    for (const auto& [node, device] : request.pins) {
        if (!names.contains(node))
            fail(ErrorCode::not_found, "cannot pin '", node, "': the model has no such node.",
                 suggestion_for(node, names));
        const auto pinned = runtime_->open(runtime_->registry().resolve(device).front());
        if (falls_short(pinned))
            fail(ErrorCode::unsupported, "cannot pin '", node, "' to ", pinned->id(), ": ",
                 promises_.objection_to(*pinned));
        pins_.emplace(node, pinned);
        if (std::ranges::find(chosen, pinned) == chosen.end()) chosen.push_back(pinned);
    }
    for (const SourceNode& node : source_->nodes) pass_on_pin(node, nullptr, pins_);
    expect_options_honoured(request.options, chosen);
    std::vector<std::string> plugins;
    plugins.reserve(wanted_.size());
    for (const auto& device : wanted_) plugins.push_back(plugin_part(device->id()));
    rules_ = runtime_->operators().rules_for(std::move(plugins));
}

std::shared_ptr<const Device> ProgramCompiler::home() const {
    return wanted_.empty() || wanted_.front()->is_on_host() ? nullptr : wanted_.front();
}

Payer ProgramCompiler::payer() const {
    const auto found = std::ranges::find_if(wanted_, [](const auto& device) {
        return device->computes_on_host() && device->budget() != nullptr;
    });
    return found != wanted_.end() ? *found : nullptr;
}

std::vector<RuleReport> ProgramCompiler::rule_reports(const std::vector<RuleReport>& totals) const {
    std::vector<RuleReport> reports;
    reports.reserve(rules_.size());
    for (const ActiveRule& active : rules_) {
        RuleReport& report =
            reports.emplace_back(RuleReport{active.rule.name, active.rule.op, active.rule.pattern});
        if (kernels_->options().optimization_level == 0)
            report.reason = "rules are off at optimisation level 0";
    }
    add_rule_reports(reports, totals);
    return reports;
}

Devices ProgramCompiler::open_authors(const Graph& graph) const {
    std::set<std::string> plugins;
    for (const Node& node : graph.nodes) {
        if (node.op == Op::other && node.regions.empty()) plugins.insert(custom_->at(node.other_name).plugin);
    }
    for (const auto& device : wanted_) plugins.erase(plugin_part(device->id()));
    plugins.erase("");
    Devices authors;
    for (const std::string& plugin : plugins) {
        try {
            authors.push_back(runtime_->open(runtime_->registry().find(plugin)));
        } catch (const Error& error) {
            runtime_->logger().info("the operators of ", plugin,
                                    " cannot run on its own device: ", error.what());
        }
    }
    return authors;
}

PartitionRequest ProgramCompiler::line_up(const Devices& fallbacks, const Devices& authors,
                                          Devices& devices) const {
    PartitionRequest request{.no_fallback = no_fallback_};
    devices.clear();
    const auto add = [&](const std::shared_ptr<Device>& device, Candidate::Role role) -> std::size_t {
        if (const auto found = std::ranges::find(devices, device); found != devices.end())
            return found - devices.begin();
        devices.push_back(device);
        const MemoryBudget* budget = device->budget();
        request.devices.push_back({device->id(), &device->provider(), role, device->computes_on_host(),
                                   device == interpreter_, options_for(*device, kernels_->options()),
                                   budget != nullptr ? budget->name() : device->id()});
        if (role != Candidate::Role::driver) request.devices.back().failure = promises_.objection_to(*device);
        if (budget != nullptr && !device->computes_on_host() && !is_for_a_file_) {
            limit_room(request, budget->name(),
                       {budget->cap() - budget->counted(),
                        concatenate("the weights do not all fit under its memory cap of ", budget->cap(),
                                    " bytes")});
        }
        return devices.size() - 1;
    };
    for (const auto& device : passed_over_) add(device, Candidate::Role::wanted);
    for (const auto& device : wanted_) add(device, Candidate::Role::wanted);
    add(host_, Candidate::Role::driver);
    for (const auto& device : fallbacks) add(device, Candidate::Role::fallback);
    if (interpreter_) add(interpreter_, Candidate::Role::fallback);
    for (const auto& device : authors) add(device, Candidate::Role::author);
    for (const auto& [node, device] : pins_) request.pins.emplace(node, add(device, Candidate::Role::pinned));
    return request;
}

bool ProgramCompiler::may_move_after(const Setback& setback) const {
    const std::string& device = setback.facts().device;
    if (is_for_a_file_ || (interpreter_ && device == interpreter_->id())) return false;
    return !no_fallback_ || (!wanted_.empty() && device != wanted_.back()->id());
}

std::shared_ptr<const Program> ProgramCompiler::compile(const Graph& graph, Restrictions restrictions,
                                                        const CompileTerms& terms) const {
    for (;;) {
        try {
            const auto program = compile_quietly(graph, terms, Requirements::may_be_added, restrictions);
            program->restrictions = std::move(restrictions);
            if (!warn_of_moves(*program)) warn_of_fallback(*program);
            return program;
        } catch (const Setback& setback) {
            if (!may_move_after(setback) || !restrictions.tighten(setback)) setback.give_up();
        }
    }
}

Partition ProgramCompiler::divide(const Graph& graph, const Restrictions& restrictions,
                                  Devices& devices) const try {
    const Span span(runtime_->host_log(), OperationKind::pass, "partition, and start any fallback");
    const Devices authors = open_authors(graph);
    const auto divide_with = [&](const Devices& fallbacks) {
        PartitionRequest request = line_up(fallbacks, authors, devices);
        restrictions.apply_to(request);
        return partition(graph, request);
    };
    // Looking for host devices loads every plugin, so it waits until a node turns out to need one.
    if (interpreter_ || no_fallback_) {
        Partition divided = divide_with({});
        if (std::ranges::none_of(divided.seats, [](const auto& seat) { return seat.second.is_fallback; }))
            return divided;
    }
    return divide_with(open_host_devices(*runtime_));
} catch (const Error& error) {
    const std::optional<ErrorCode> setback = restrictions.latest();
    if (!setback || error.code() != ErrorCode::unsupported) throw;
    // The message has the setback's own among the devices' objections.
    fail(*setback, error.what());
}

std::vector<RuleReport> ProgramCompiler::improve(Graph& graph, Requirements requirements,
                                                 CompilerStats& counts) const {
    const int level = kernels_->options().optimization_level;
    const Span span(runtime_->host_log(), OperationKind::pass, "fold, simplify and fuse");
    graph = optimize(expand_storage_types(std::move(graph)), level, &counts.passes_run);
    if (level == 0) return {};
    Devices devices;
    const PartitionRequest request = line_up({}, {}, devices);
    std::vector<RuleReport> reports;
    reports.reserve(rules_.size());
    for (const ActiveRule& rule : rules_) reports.push_back(apply_rule(graph, rule, request, requirements));
    counts.passes_run += rules_.size();
    return reports;
}

std::map<Origin, std::string> ProgramCompiler::declined_nodes(Graph graph) const {
    CompilerStats counts;
    improve(graph, Requirements::may_be_added, counts);
    Devices devices;
    std::map<Origin, std::string> declined;
    for (const auto& [node, seat] : divide(graph, {}, devices).seats) {
        if (seat.is_fallback) declined.emplace(node, seat.reason);
    }
    return declined;
}

bool ProgramCompiler::computes_in(DataType element) const {
    return std::ranges::any_of(wanted_, [&](const auto& device) {
        const std::vector<DataType>& types = device->capability().data_types;
        return types.empty() || std::ranges::count(types, element) != 0;
    });
}

std::shared_ptr<Program> ProgramCompiler::compile_quietly(Graph graph, const CompileTerms& terms,
                                                          Requirements requirements,
                                                          Restrictions& restrictions) const {
    terms.report("optimising", 0, 1);
    const auto program = std::make_shared<Program>();
    program->payer = payer();
    for (const ValueId output : graph.outputs) program->output_types.push_back(graph.type(output));
    CompilerStats counts;
    program->rules = improve(graph, requirements, counts);

    Devices devices;
    terms.report("partitioning", 0, 1);
    Partition divided = divide(graph, restrictions, devices);
    graph = {};
    kernels_->count(counts);
    recount_fused(program->rules, divided.graph);

    for (const auto& [node, seat] : divided.seats)
        add_placement(program->placements,
                      {node.name, node.op, devices[seat.device]->id(), seat.reason, seat.is_fallback});
    for (const auto& [device, reason] : divided.overflows)
        program->overflows.emplace(devices[device]->id(), reason);
    for (const Subgraph& subgraph : divided.subgraphs)
        restrictions.count_weights(devices[subgraph.device]->id(), weight_bytes(subgraph.graph));
    name_inner_tensors(divided.graph);
    program->symbolic_types = symbolic_types_of(divided.graph);
    program->graph = without_computation(std::move(divided.graph));
    const std::size_t total = divided.subgraphs.size();
    for (Subgraph& subgraph : divided.subgraphs) {
        terms.report("compiling", program->stages.size(), total);
        if (devices[subgraph.device] == host_) {
            add_driven_stage(*program, std::move(subgraph), terms, restrictions);
        } else {
            program->stages.emplace_back(devices[subgraph.device], std::move(subgraph), kernels_,
                                         terms.services);
        }
    }
    terms.report("compiling", total, total);
    return program;
}

void ProgramCompiler::add_driven_stage(Program& program, Subgraph subgraph, const CompileTerms& terms,
                                       Restrictions& restrictions) const {
    std::vector<std::shared_ptr<const Program>> regions;
    for (const Graph& graph : subgraph.graph.nodes.back().regions) {
        const auto& region = regions.emplace_back(
            compile_quietly(graph, {terms.mode, terms.services, {}}, Requirements::are_final, restrictions));
        add_rule_reports(program.rules, region->rules);
        program.overflows.insert(region->overflows.begin(), region->overflows.end());
        program.regions.push_back(region);
        program.regions.insert(program.regions.end(), region->regions.begin(), region->regions.end());
        for (const auto& placement : region->placements) add_placement(program.placements, placement.second);
    }
    // What iterations pass on stays in the memory of the device that computes them.
    std::shared_ptr<Device> home = host_;
    for (const Stage& stage : regions.front()->stages) {
        const Device& device = *stage.device();
        if (!device.is_on_host() && !device.capability().allocates_outputs) home = stage.device();
    }
    auto driver = make_region_driver(subgraph.graph, std::move(regions), home, mode_in_runs_);
    program.stages.emplace_back(home, std::move(subgraph), std::move(driver));
}

bool ProgramCompiler::warn_of_moves(const Program& program) const {
    std::map<std::string, std::string> causes = program.restrictions.causes();
    // A cap meets every graph of the model alike, so it is told only once.
    if (!program.overflows.empty() && !has_warned_of_room_.exchange(true))
        causes.insert(program.overflows.begin(), program.overflows.end());
    for (const auto& [device, cause] : causes) {
        runtime_->logger().warning("moving nodes from ", device, " to the next device, which leaves ",
                                   nodes_by_device(program), " (", cause, ")");
    }
    return !causes.empty() || !program.overflows.empty();
}

void ProgramCompiler::warn_of_fallback(const Program& program) const {
    const auto falls_back = [&](const Origin& node) {
        const auto found = program.placements.find(node);
        return found != program.placements.end() && found->second.fallback;
    };
    const auto first = std::ranges::find_if(nodes_, falls_back);
    if (first == nodes_.end() || has_warned_.exchange(true)) return;
    const NodePlacement& placement = program.placements.at(*first);
    runtime_->logger().warning("falling back for ", std::ranges::count_if(nodes_, falls_back), " of ",
                               nodes_.size(), " nodes. The first, ", *first, ", runs on ", placement.device,
                               " (", placement.reason, ")");
}

}  // namespace backplane::core
