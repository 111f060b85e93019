#include "runtime/program_series.hpp"

namespace backplane::core {

ProgramSeries::ProgramSeries(const ProgramCompiler& compiler, Graph graph, std::function<Graph()> lower_again)
    : compiler_(compiler),
      lower_again_(std::move(lower_again)),
      graph_(std::move(graph)),
      attempts_{attempt_with({})} {}

std::shared_ptr<ProgramSeries::Attempt> ProgramSeries::attempt_with(Restrictions restrictions) {
    auto attempt = std::make_shared<Attempt>();
    attempt->restrictions = std::move(restrictions);
    return attempt;
}

std::shared_ptr<ProgramSeries::Attempt> ProgramSeries::attempt_for(const SymbolValues& symbols) {
    const auto has_failed = [&](const auto& attempt) { return attempt->failed_sizes.contains(symbols); };
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<Attempt>& attempt = *std::ranges::find_if_not(attempts_, has_failed);
    latest_ = attempt;
    return attempt;
}

Graph ProgramSeries::take_graph() {
    std::unique_lock lock(mutex_);
    std::optional<Graph> graph = std::exchange(graph_, std::nullopt);
    lock.unlock();
    return graph ? std::move(*graph) : lower_again_();
}

std::shared_ptr<const Program> ProgramSeries::program_for(const SymbolValues& symbols,
                                                          const CompileTerms& terms) {
    const std::shared_ptr<Attempt> attempt = attempt_for(symbols);
    return attempt->program.find_or_compile({}, terms, [&] {
        try {
            return compiler_.compile(take_graph(), attempt->restrictions, terms);
        } catch (const Error&) {
            forget(attempt, symbols);
            throw;
        }
    });
}

void ProgramSeries::forget(const std::shared_ptr<Attempt>& hopeless, const SymbolValues& symbols) {
    const std::scoped_lock lock(mutex_);
    const auto place = std::ranges::find(attempts_, hopeless);
    if (place == attempts_.end() || !hopeless->restrictions.latest()) return;
    *place = attempt_with({});
    for (auto earlier = attempts_.begin(); earlier != place; ++earlier)
        (*earlier)->failed_sizes.erase(symbols);
    if (attempts_.size() == 1 || place != attempts_.end() - 1) return;
    attempts_.pop_back();
    attempts_.back()->failed_sizes.clear();
}

void ProgramSeries::give_way(const Program& failed, const SymbolValues& symbols, const Setback& setback,
                             const CompileTerms& terms) {
    Restrictions tighter = failed.restrictions;
    if (terms.mode == CompileTerms::Mode::forbidden || !compiler_.may_move_after(setback) ||
        !tighter.tighten(setback))
        setback.give_up();

    const auto has_made_it = [&](const std::shared_ptr<Attempt>& attempt) {
        const auto programs = attempt->program.variants();
        return !programs.empty() && programs.front().get() == &failed;
    };
    const std::scoped_lock lock(mutex_);
    const auto place = std::ranges::find_if(attempts_, has_made_it);
    if (place == attempts_.end()) return;  // Another caller has replaced it.
    if (!failed.is_relied_on) {
        *place = attempt_with(std::move(tighter));
        return;
    }
    Attempt& attempt = **place;
    if (place == attempts_.end() - 1) attempts_.push_back(attempt_with(std::move(tighter)));
    attempt.failed_sizes.insert(symbols);
}

std::vector<std::shared_ptr<const Program>> ProgramSeries::compiled() const {
    std::unique_lock lock(mutex_);
    std::vector<std::shared_ptr<Attempt>> attempts = attempts_;
    const auto latest = std::ranges::find(attempts, latest_.lock());
    lock.unlock();
    if (latest != attempts.end()) std::rotate(latest, latest + 1, attempts.end());
    std::vector<std::shared_ptr<const Program>> programs;
    for (const auto& attempt : attempts)
        std::ranges::move(attempt->program.variants(), std::back_inserter(programs));
    return programs;
}

}  // namespace backplane::core
