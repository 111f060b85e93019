#include "runtime/operator_catalog.hpp"

#include "import/messages.hpp"
#include "support/shortage.hpp"

namespace backplane::core {
namespace {

/// Lets any thread use a library that serves one at a time.
class SharedLibrary final : public OperatorLibrary {
public:
    explicit SharedLibrary(std::shared_ptr<OperatorLibrary> library) : library_(std::move(library)) {}

    OperatorList list() override {
        const std::scoped_lock lock(mutex_);
        return library_->list();
    }
    Graph define(const Graph& call, std::int64_t version) override {
        const std::scoped_lock lock(mutex_);
        return library_->define(call, version);
    }

private:
    std::mutex mutex_;
    std::shared_ptr<OperatorLibrary> library_;
};

void expect_full_name(const std::string& name) {
    const std::size_t dot = name.rfind('.');
    if (dot == std::string::npos || dot == 0 || dot + 1 == name.size()) {
        fail(ErrorCode::invalid_argument, "'", name,
             "' is not an operator's full name, which is its domain, a dot and a name, as in "
             "com.example.Swish");
    }
    if (name.starts_with(own_domain) || std::string_view(name).substr(0, dot) == "ai.onnx") {
        fail(ErrorCode::invalid_argument, "operator '", name, "' needs a domain of its own");
    }
}

OperatorList checked_list_of(OperatorLibrary& library) {
    OperatorList list = library.list();
    std::ranges::for_each(list.operators, expect_full_name);
    for (FusionRule& rule : list.rules) {
        if (rule.name.empty()) rule.name = rule.op;
        concerning(concatenate("fusion rule '", rule.name, "'"), [&] {
            expect_full_name(rule.op);
            return Pattern(rule.pattern);
        });
    }
    return list;
}

}  // namespace

void OperatorCatalog::add(std::shared_ptr<OperatorLibrary> library) {
    OperatorList list = checked_list_of(*library);
    const auto entry = std::make_shared<const Entry>(
        Entry{{{}, std::make_shared<SharedLibrary>(std::move(library))}, std::move(list)});
    const std::scoped_lock lock(mutex_);
    program_.push_back(entry);
}

OperatorCatalog::Entries OperatorCatalog::of_program() {
    const std::scoped_lock lock(mutex_);
    return program_;
}

std::shared_ptr<const OperatorCatalog::Entry> OperatorCatalog::of_plugin(const std::string& plugin) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = plugins_.find(plugin); known != plugins_.end()) return known->second;
    Entry entry{{plugin, nullptr}, {}};
    try {
        entry.source.library = registry_.operators_of(plugin);
        if (entry.source.library) entry.list = checked_list_of(*entry.source.library);
    } catch (const Error& error) {
        if (is_short_of_descriptors(error)) throw;
        logger_.warning(plugin, ": its operators and rules cannot be used: ", error.what());
    }
    return plugins_[plugin] = std::make_shared<const Entry>(std::move(entry));
}

std::optional<OperatorSource> OperatorCatalog::find(const std::string& name) {
    const auto has_it = [&](const Entry& entry) {
        return std::ranges::count(entry.list.operators, name) != 0;
    };
    for (const auto& entry : of_program()) {
        if (has_it(*entry)) return entry->source;
    }
    for (const std::string& plugin : registry_.plugin_names(false)) {
        if (const auto entry = of_plugin(plugin); has_it(*entry)) return entry->source;
    }
    return std::nullopt;
}

std::vector<ActiveRule> OperatorCatalog::rules_for(std::vector<std::string> plugins) {
    std::ranges::move(registry_.plugin_names(true), std::back_inserter(plugins));
    Entries entries = of_program();
    for (const std::string& plugin : plugins) {
        if (auto entry = of_plugin(plugin); std::ranges::count(entries, entry) == 0)
            entries.push_back(std::move(entry));
    }
    // Only these are searched: a rule is no reason to load any other plugin.
    const auto source_of = [&](const std::string& name) -> std::optional<OperatorSource> {
        for (const auto& entry : entries) {
            if (std::ranges::count(entry->list.operators, name) != 0) return entry->source;
        }
        return std::nullopt;
    };
    std::vector<ActiveRule> rules;
    for (const auto& entry : entries) {
        for (const FusionRule& rule : entry->list.rules)
            rules.push_back({rule, Pattern(rule.pattern), source_of(rule.op)});
    }
    return rules;
}

}  // namespace backplane::core
