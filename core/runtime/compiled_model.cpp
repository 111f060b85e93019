#include "runtime/compiled_model.hpp"

namespace backplane::core {
namespace {

constexpr std::int64_t most_warm_up_shapes = 1 << 20;

const Dim* broken_requirement(const Program& program, const SymbolValues& symbols) {
    const std::vector<Dim>& requirements = program.graph.requirements;
    const auto found =
        std::ranges::find_if(requirements, [&](const Dim& dim) { return evaluate(dim, symbols) < 0; });
    return found == requirements.end() ? nullptr : &*found;
}

/// Equal for equal facts. Each part states its length, so different facts cannot run together.
Integers key_of(const std::vector<Declaration>& inputs, const Specialization& facts) {
    Integers key;
    for (const Declaration& input : inputs) {
        const auto found = facts.find(input.name);
        key.push_back(found == facts.end() ? -1 : std::ssize(*found->second.shape));
        if (found == facts.end()) continue;
        for (const Dim& dim : *found->second.shape) key.push_back(dim.offset());
        const Weight& elements = found->second.elements;
        key.push_back(elements ? std::ssize(elements->bytes()) : -1);
        if (!elements || elements->bytes().empty()) continue;
        const std::size_t start = key.size();
        key.resize(start + (elements->bytes().size() / sizeof(std::int64_t)) + 1);
        std::memcpy(&key[start], elements->bytes().data(), elements->bytes().size());
    }
    return key;
}

/// Tells the importer no more about one set of inputs than it turns out to need, so that a program which
/// depends on one input's values still serves all shapes of the others.
class Disclosure {
public:
    Disclosure(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes,
               std::span<const SharedTensor> tensors)
        : inputs_(inputs), shapes_(shapes), tensors_(tensors) {}

    [[nodiscard]] const Specialization& facts() const { return facts_; }
    [[nodiscard]] const std::map<std::size_t, Weight>& elements() const { return elements_; }

    /// These return whether anything was new.
    bool tell_shapes() {
        const std::size_t known = facts_.size();
        for (std::size_t index = 0; index < inputs_.size(); ++index) tell_shape(index);
        return facts_.size() > known;
    }

    bool tell_elements(const std::vector<std::string>& names) {
        const std::size_t known = elements_.size();
        for (const std::string& name : names) {
            if (tensors_.empty()) {
                fail(ErrorCode::invalid_argument, "what is compiled depends on the values of input '", name,
                     "'. Bind the inputs to a context and warm that up");
            }
            const std::size_t index = find_port(inputs_, name, "input");
            if (!elements_.contains(index))
                tell_shape(index).elements = elements_[index] = snapshot(*tensors_[index]);
        }
        return elements_.size() > known;
    }

private:
    InputFacts& tell_shape(std::size_t index) {
        InputFacts& facts = facts_[inputs_[index].name];
        facts.shape.emplace(shapes_[index].begin(), shapes_[index].end());
        return facts;
    }

    const std::vector<Declaration>& inputs_;
    const std::vector<Integers>& shapes_;
    std::span<const SharedTensor> tensors_;
    Specialization facts_;
    std::map<std::size_t, Weight> elements_;
};

std::int64_t count_of(const SizeRange& range) {
    return std::min((range.last - range.first) / range.step, most_warm_up_shapes) + 1;
}

/// Checks the ranges against the inputs, and returns the number of their combinations.
std::int64_t count_combinations(const std::vector<Declaration>& inputs,
                                const std::map<std::string, SizeRange>& ranges) {
    std::set<std::string> symbols;
    for (const Declaration& input : inputs) {
        if (!input.shape) {
            fail(ErrorCode::invalid_argument, "input '", input.name,
                 "' has no declared shape. Bind the inputs to a context and warm that up");
        }
        for (const Dim& dim : *input.shape) collect_symbols(dim, symbols);
    }
    std::int64_t total = 1;
    for (const auto& [symbol, range] : ranges) {
        if (!symbols.contains(symbol)) {
            fail(ErrorCode::not_found, "the inputs have no dimension '", symbol, "'. They have ",
                 list_text(symbols));
        }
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
    for (const std::string& symbol : symbols) {
        if (!ranges.contains(symbol))
            fail(ErrorCode::invalid_argument, "warming up needs a range for '", symbol, "'");
    }
    return total;
}

}  // namespace

CompiledModel::CompiledModel(std::shared_ptr<Runtime> runtime, const Model& model,
                             const CompileRequest& request, const CompileTerms& terms)
    : compiler_(std::move(runtime), model.source(), request),
      mode_in_runs_(request.no_compiling_in_runs ? CompileTerms::Mode::forbidden
                                                 : CompileTerms::Mode::allowed) {
    try {
        general_ = std::make_shared<const Lowering>(Lowering{compiler_.compile(model.graph(), terms), {}});
    } catch (const NeedsSpecialization& need) {
        compiler_.runtime().logger().info("compiling waits for the inputs: ", need.what());
        general_ = std::make_shared<const Lowering>(Lowering{nullptr, need});
    }
}

std::shared_ptr<const CompiledModel::Lowering> CompiledModel::specialize(const Specialization& facts,
                                                                         const CompileTerms& terms) const {
    return specialized_.find_or_compile(key_of(source().inputs, facts), terms, [&] {
        Graph graph;
        try {
            graph = lower(source(), facts);
        } catch (const NeedsSpecialization& need) {
            return std::make_shared<const Lowering>(Lowering{nullptr, need});
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_model) throw;
            fail(ErrorCode::invalid_argument, "the inputs do not fit the model: ", error.what());
        }
        return std::make_shared<const Lowering>(Lowering{compiler_.compile(std::move(graph), terms), {}});
    });
}

Resolution CompiledModel::resolve(const std::vector<Integers>& shapes, std::span<const SharedTensor> tensors,
                                  const CompileTerms& terms) const {
    Resolution resolution{.symbols = bind_input_symbols(source().inputs, shapes)};
    Disclosure disclosure(source().inputs, shapes, tensors);
    std::shared_ptr<const Lowering> lowering = general_;
    for (;; lowering = specialize(disclosure.facts(), terms)) {
        if (const auto& need = lowering->need) {
            if (!disclosure.tell_elements(need->inputs_with_values) && !disclosure.tell_shapes()) {
                fail(need->code(), need->what());
            }
            continue;
        }
        const Dim* broken = broken_requirement(*lowering->program, resolution.symbols);
        if (broken == nullptr) break;
        if (!disclosure.tell_shapes()) {
            fail(ErrorCode::invalid_argument, "the inputs do not fit the model: ", *broken,
                 " must not be negative");
        }
    }
    resolution.program = lowering->program;
    resolution.assumed_elements = disclosure.elements();
    for (const Stage& stage : resolution.program->stages) {
        const Kernel& kernel = *resolution.kernels.emplace_back(stage.kernel_for(resolution.symbols, terms));
        if (terms.mode != CompileTerms::Mode::warm_up) continue;
        kernel.code().warm_up(kernel.arguments(resolution.symbols), terms.services);
    }
    return resolution;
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
        std::ignore = resolve(shapes, {}, quietly);
    }
    terms.report("warming up", total, total);
}

std::vector<std::shared_ptr<const Program>> CompiledModel::programs() const {
    std::vector<std::shared_ptr<const Program>> found;
    for (const auto& lowering : specialized_.variants()) {
        if (lowering->program) found.push_back(lowering->program);
    }
    if (general_->program) found.push_back(general_->program);
    return found;
}

Explanation CompiledModel::explain() const {
    Explanation explanation;
    const auto held = programs();
    if (held.empty()) {
        const std::string reason = concatenate("placed once the inputs are known: ", general_->need->what());
        for (const SourceNode& node : source().nodes)
            explanation.nodes.push_back({node.name, node.op_type, {}, reason});
        return explanation;
    }
    explanation.nodes = held.back()->placements;
    for (const Stage& stage : held.back()->stages) {
        const auto kernels = stage.kernels();
        if (!kernels.empty()) explanation.kernels.push_back(kernels.back()->report());
    }
    return explanation;
}

ModelStats CompiledModel::statistics() const {
    ModelStats stats{.compilations = kernel_compiler().compilations};
    for (const auto& program : programs()) {
        stats.fallback_nodes = std::max<std::uint64_t>(stats.fallback_nodes, program->fallback_nodes());
        for (const Stage& stage : program->stages) {
            for (const auto& kernel : stage.kernels()) stats.kernels.push_back(kernel->report());
        }
    }
    return stats;
}

}  // namespace backplane::core
