#include "runtime/routine.hpp"

#include <ranges>

namespace backplane::core {

Variant::Variant(const ProgramCompiler& compiler, Piece piece, std::shared_ptr<const Scope> scope,
                 Specialization facts)
    : requirements_(piece.graph.requirements),
      programs_(compiler, std::exchange(piece.graph, {}),
                [scope = std::move(scope), facts = std::move(facts)] { return lower(*scope, facts).graph; }),
      piece_(std::move(piece)),
      bodies_(piece_.steps.size()) {
    for (std::size_t step = 0; step < bodies_.size(); ++step) {
        for (const auto& body : piece_.steps[step].bodies) bodies_[step].emplace_back(compiler, body);
    }
    if (piece_.next) next_ = std::make_unique<const Routine>(compiler, piece_.next);
}

Routine::~Routine() {
    std::unique_ptr<const Routine> doomed;
    move_successors_to(doomed);
    while (const std::unique_ptr<const Routine> routine = std::move(doomed)) {
        doomed = std::move(routine->next_doomed_);
        routine->move_successors_to(doomed);
    }
}

void Routine::move_successors_to(std::unique_ptr<const Routine>& doomed) const noexcept {
    lowerings_.drain([&](const std::shared_ptr<const Lowering>& lowering) {
        const auto* variant = std::get_if<std::shared_ptr<const Variant>>(lowering.get());
        if (variant == nullptr || lowering.use_count() > 1 || variant->use_count() > 1 || !(*variant)->next_)
            return;
        (*variant)->next_->next_doomed_ = std::move(doomed);
        doomed = std::move((*variant)->next_);
    });
}

void Routine::start_from(Piece general, const CompileTerms& terms) const {
    const auto variant =
        std::make_shared<const Variant>(compiler_, std::move(general), scope_, Specialization());
    variant->programs().program_for({}, terms);
    lowerings_.find_or_compile({}, {CompileTerms::Mode::warm_up, terms.services, {}},
                               [&] { return std::make_shared<const Lowering>(variant); });
}

void Routine::anticipate(const CompileTerms& terms) const {
    const auto is_open = [](const Parameter& parameter) {
        return !std::holds_alternative<ValueId>(parameter);
    };
    if (!variants().empty() || std::ranges::any_of(scope_->parameters, is_open)) return;
    Disclosure disclosure(*scope_, {}, {});
    for (;;) {
        const auto lowering =
            lowerings_.find_or_compile(disclosure.key(), {CompileTerms::Mode::warm_up, terms.services, {}},
                                       [&] { return lower_for(disclosure.facts()); });
        if (const auto* variant = std::get_if<std::shared_ptr<const Variant>>(lowering.get()))
            (*variant)->programs().program_for({}, terms);
        const auto* need = std::get_if<NeedsSpecialization>(lowering.get());
        if (need == nullptr || !disclosure.assume_counts(need->wants)) return;
    }
}

std::shared_ptr<const Routine::Lowering> Routine::lower_for(const Specialization& facts) const {
    const Span span(compiler_.runtime().host_log(), OperationKind::import, "lower for these inputs");
    try {
        return std::make_shared<const Lowering>(
            std::make_shared<const Variant>(compiler_, lower(*scope_, facts), scope_, facts));
    } catch (const NeedsSpecialization& need) {
        return std::make_shared<const Lowering>(need);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_model) throw;
        return std::make_shared<const Lowering>(Error(
            ErrorCode::invalid_argument, concatenate("the inputs do not fit the model: ", error.what())));
    }
}

std::optional<Resolution> Routine::try_to_resolve(const Variant& variant,
                                                  const std::shared_ptr<const Program>& program,
                                                  const SymbolValues& symbols,
                                                  const CompileTerms& terms) const {
    try {
        Resolution resolution = resolve(program, symbols, terms);
        if (terms.mode == CompileTerms::Mode::warm_up &&
            compiler_.mode_in_runs() == CompileTerms::Mode::forbidden)
            program->is_relied_on = true;
        return resolution;
    } catch (const Setback& setback) {
        variant.programs().give_way(*program, symbols, setback, terms);
        return std::nullopt;
    }
}

Choice Routine::choose(std::span<const UserValue> arguments, const SymbolValues& symbols,
                       const CompileTerms& terms) const {
    Disclosure disclosure(*scope_, arguments, symbols);
    disclosure.tell_open_parameters(history_, terms.mode != CompileTerms::Mode::forbidden);
    for (;;) {
        const auto lowering = lowerings_.find_or_compile(disclosure.key(), terms,
                                                         [&] { return lower_for(disclosure.facts()); });
        if (const auto* need = std::get_if<NeedsSpecialization>(lowering.get())) {
            if (!disclosure.tell(need->wants)) fail(need->code(), need->what());
            continue;
        }
        // With numbers for symbols no assumption is to blame, and the message is plainer.
        if (const auto* error = std::get_if<Error>(lowering.get())) {
            if (!disclosure.tell({})) throw Error(*error);
            continue;
        }
        // Nothing is compiled that these arguments cannot use. Decomposing may require a little more.
        const auto& variant = std::get<std::shared_ptr<const Variant>>(*lowering);
        const Dim* broken = broken_requirement(variant->requirements(), disclosure.symbols());
        if (broken == nullptr) {
            const std::shared_ptr<const Program> program =
                variant->programs().program_for(disclosure.symbols(), terms);
            broken = broken_requirement(program->graph.requirements, disclosure.symbols());
            if (broken == nullptr) {
                std::optional<Resolution> resolution =
                    try_to_resolve(*variant, program, disclosure.symbols(), terms);
                if (!resolution) continue;
                return {variant, std::move(*resolution), disclosure.elements()};
            }
        }
        if (!disclosure.tell_symbols_of(*broken))
            fail(ErrorCode::invalid_argument, "the inputs do not fit the model: ", *broken,
                 " must not be negative");
    }
}

std::vector<std::shared_ptr<const Variant>> Routine::variants() const {
    std::vector<std::shared_ptr<const Variant>> found;
    for (const auto& lowering : lowerings_.variants()) {
        const auto* variant = std::get_if<std::shared_ptr<const Variant>>(lowering.get());
        if (variant != nullptr && !(*variant)->programs().compiled().empty()) found.push_back(*variant);
    }
    return found;
}

void for_each_routine(
    const Routine& first,
    const std::function<std::vector<std::shared_ptr<const Variant>>(const Routine&)>& visit) {
    std::vector<std::shared_ptr<const Variant>> owners;  // Another thread may evict them meanwhile.
    for (std::vector<const Routine*> ahead{&first}; !ahead.empty();) {
        const Routine& routine = *ahead.back();
        ahead.pop_back();
        for (const std::shared_ptr<const Variant>& variant : visit(routine)) {
            owners.push_back(variant);
            if (variant->next() != nullptr) ahead.push_back(variant->next());
            for (const std::deque<Routine>& bodies : std::views::reverse(variant->bodies())) {
                for (const Routine& body : std::views::reverse(bodies)) ahead.push_back(&body);
            }
        }
    }
}

}  // namespace backplane::core
