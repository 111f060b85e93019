#include "runtime/compiled_model.hpp"

#include "plugins/names.hpp"
#include "runtime/itinerary.hpp"
#include "runtime/survey.hpp"

namespace backplane::core {
namespace {

constexpr std::int64_t most_warm_up_shapes = 1 << 20;

std::int64_t count_of(const SizeRange& range) {
    return std::min((range.last - range.first) / range.step, most_warm_up_shapes) + 1;
}

/// Checks the ranges against the inputs, and returns the number of their combinations.
std::int64_t count_combinations(const std::vector<Declaration>& inputs,
                                const std::map<std::string, SizeRange>& ranges) {
    for (const Declaration& input : inputs) {
        if (!input.shape) {
            fail(ErrorCode::invalid_argument, "input '", input.name,
                 "' has no declared shape. Bind the inputs to a context and warm that up");
        }
    }
    std::int64_t total = 1;
    for (const auto& [symbol, range] : ranges) {
        expect_input_symbol(inputs, symbol);
        if (range.first < 0 || range.last < range.first || range.step < 1) {
            fail(ErrorCode::invalid_argument, "the range of '", symbol,
                 "' needs 0 <= first <= last and a step of at least 1");
        }
        total *= count_of(range);
        if (total > most_warm_up_shapes) {
            fail(ErrorCode::invalid_argument, "the ranges have more than ", most_warm_up_shapes,
                 " combinations. Use larger steps");
        }
    }
    for (const std::string& symbol : input_symbols(inputs)) {
        if (!ranges.contains(symbol))
            fail(ErrorCode::invalid_argument, "warming up needs a range for '", symbol, "'");
    }
    return total;
}

/// What the caller leaves at its default is as the model's compiled file has it.
CompileRequest with_files_choices(CompileRequest request, const std::shared_ptr<const Precompiled>& file) {
    request.precompiled = file;
    if (!file) return request;
    if (request.devices.empty() || request.devices == "auto") request.devices = plugin_part(file->target);
    if (request.no_options_from_file) return request;
    const auto names_its_plugin = [&](const std::string& name) {
        return plugin_part(lower_case(name)) == plugin_part(file->target);
    };
    if (std::ranges::none_of(split_items(request.devices, ','), names_its_plugin)) return request;
    using Options = CompilationOptions;
    const Options defaults;
    const auto inherit = [&](auto option) {
        if (request.options.*option == defaults.*option) request.options.*option = file->options.*option;
    };
    inherit(&Options::optimization_level);
    inherit(&Options::aggressive);
    inherit(&Options::precision);
    inherit(&Options::provider_options);
    std::ranges::for_each(std::array{&Options::flags, &Options::defines, &Options::include_paths}, inherit);
    return request;
}

}  // namespace

CompiledModel::CompiledModel(std::shared_ptr<Runtime> runtime, const Model& model,
                             const CompileRequest& request, const CompileTerms& terms)
    : compiler_(std::move(runtime), *model.scope(), with_files_choices(request, model.precompiled())),
      routine_(compiler_, model.scope()),
      buckets_(compiler_.wants_fixed_shapes() ? Buckets(model, request.buckets) : Buckets()),
      inputs_(source().inputs, "input"),
      outputs_(source().outputs, "output"),
      draws_random_numbers_(core::draws_random_numbers(source())) {
    if (const auto* need = std::get_if<NeedsSpecialization>(&model.lowered())) {
        reason_to_wait_ = need->what();
        compiler_.runtime().logger().info("compiling waits for the inputs: ", reason_to_wait_);
    } else {
        routine_.start_from(std::get<Piece>(model.lowered()), terms);
    }
}

Resolution CompiledModel::resolve(const std::vector<Integers>& shapes, const CompileTerms& terms) const {
    SymbolValues symbols = bind_input_symbols(source().inputs, shapes);
    for (const Carried& carried : routine_.scope().carried) {
        if (carried.growing_axis) symbols[carried.capacity] = shapes[carried.input][*carried.growing_axis];
    }
    Choice choice = routine_.choose({}, buckets_.widen(symbols), terms);
    if (choice.variant->piece().next) {
        fail(ErrorCode::invalid_argument,
             "what is compiled depends on what the model computes. Bind the inputs to a context and warm "
             "that up");
    }
    return std::move(choice.resolution);
}

void CompiledModel::warm_up(const std::map<std::string, SizeRange>& ranges, const CompileTerms& terms) const {
    const std::int64_t total = count_combinations(source().inputs, ranges);
    const CompileTerms quietly{CompileTerms::Mode::warm_up, terms.services, {}};
    for (std::int64_t combination = 0; combination < total; ++combination) {
        terms.report("warming up", combination, total);
        SymbolValues symbols;
        std::int64_t rest = combination;
        for (const auto& [symbol, range] : ranges) {
            symbols.emplace(symbol, range.first + (rest % count_of(range) * range.step));
            rest /= count_of(range);
        }
        std::vector<Integers> shapes;
        for (const Declaration& input : source().inputs) shapes.push_back(evaluate(*input.shape, symbols));
        std::ignore = resolve(shapes, quietly);
    }
    terms.report("warming up", total, total);
}

Explanation CompiledModel::explain() const {
    const Survey found = survey(routine_, Variants::latest);
    Explanation explanation{.kernels = found.kernels, .rules = compiler_.rule_reports(found.rules)};
    for (const Origin& node : compiler_.nodes()) {
        NodePlacement& placement = explanation.nodes.emplace_back(
            NodePlacement{node.name, node.op, {}, "folded away or unused: nothing runs for it"});
        if (found.placements.contains(node)) {
            placement = found.placements.at(node);
        } else if (found.unreached.contains(node)) {
            placement.reason = found.placements.empty() && !reason_to_wait_.empty()
                                   ? "placed once the inputs are known: " + reason_to_wait_
                                   : "placed once a run reaches it";
        }
    }
    for (std::size_t graph = 0; graph < found.programs.size(); ++graph)
        add_itinerary(*found.programs[graph], graph, explanation);
    return explanation;
}

ModelStats CompiledModel::statistics() const {
    Survey found = survey(routine_, Variants::all);
    const auto falls_back = [](const auto& placement) { return placement.second.fallback; };
    return {kernel_compiler().statistics(),
            static_cast<std::uint64_t>(std::ranges::count_if(found.placements, falls_back)),
            std::move(found.kernels)};
}

}  // namespace backplane::core
