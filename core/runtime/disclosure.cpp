#include "runtime/disclosure.hpp"

#include "interpreter/tensor.hpp"

namespace backplane::core {
namespace {

constexpr std::int64_t varies = -1;
constexpr std::int64_t most_sizes_as_symbols = 64;

/// What stands for all the sizes that are like `number`: 0 for those from 0 up, and -2 for those from -2
/// down. In ONNX's shapes and slices, -1 and huge numbers have meanings of their own.
std::optional<std::int64_t> start_of_range(std::int64_t number) {
    if (number == -1 || number <= -INT32_MAX || number >= INT32_MAX) return std::nullopt;
    return number < 0 ? -2 : 0;
}

bool can_be_sizes(DataType element, std::int64_t count) {
    return (element == DataType::i64 || element == DataType::i32) && count <= most_sizes_as_symbols;
}

/// It states its length, so that the parts of a key cannot run together.
void append_bytes(Integers& key, std::span<const std::byte> bytes) {
    key.push_back(std::ssize(bytes));
    const std::size_t start = key.size();
    key.resize(start + (bytes.size() / sizeof(std::int64_t)) + 1);
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(key).subspan(start)).begin());
}

}  // namespace

ShapeHistory::Pattern ShapeHistory::pattern_for(const Integers& kinds, const Integers& sizes,
                                                bool may_learn) {
    const auto fits = [](std::int64_t size, std::int64_t expected) {
        return expected == varies || expected == size;
    };
    const std::scoped_lock lock(mutex_);
    std::vector<Pattern>& patterns = patterns_[kinds];
    for (const Pattern& pattern : patterns) {
        if (std::ranges::equal(sizes, pattern, fits)) return pattern;
    }
    Pattern wider = patterns.empty() ? sizes : patterns.back();
    for (std::size_t index = 0; index < sizes.size(); ++index) {
        if (wider[index] != sizes[index]) wider[index] = varies;
    }
    if (may_learn) patterns.push_back(wider);
    return wider;
}

void Disclosure::tell_open_parameters(ShapeHistory& history, bool may_learn) {
    Integers sizes;
    for (std::size_t parameter = 0; parameter < scope_.parameters.size(); ++parameter) {
        if (std::holds_alternative<ValueId>(scope_.parameters[parameter])) continue;
        const UserValue& value = argument(parameter);
        ParameterFacts& facts = facts_.parameters[parameter] = {value.kind};
        key_.push_back(static_cast<std::int64_t>(value.kind));
        if (value.kind != ValueKind::tensor) continue;
        const UserTensor& tensor = *value.tensors.front();
        facts.type = {tensor.element, {tensor.shape.begin(), tensor.shape.end()}};
        key_.insert(key_.end(), {static_cast<std::int64_t>(tensor.element), std::ssize(tensor.shape)});
        sizes.insert(sizes.end(), tensor.shape.begin(), tensor.shape.end());
    }
    if (sizes.empty()) return;
    const ShapeHistory::Pattern pattern = history.pattern_for(key_, sizes, may_learn);
    key_.insert(key_.end(), pattern.begin(), pattern.end());
    auto expected = pattern.begin();
    for (auto& [parameter, facts] : facts_.parameters) {
        if (!facts.type) continue;
        for (std::size_t axis = 0; axis < facts.type->rank(); ++axis) {
            Dim& dim = facts.type->shape[axis];
            if (*expected++ == varies) dim = new_symbol(parameter, "_dim", axis, dim.offset());
        }
    }
}

bool Disclosure::tell(const Wants& wants) {
    bool is_new = tell_symbols(wants.symbols);
    for (const std::size_t parameter : wants.numbers) is_new = tell_elements(parameter, false) || is_new;
    for (const std::size_t parameter : wants.sizes) is_new = tell_elements(parameter, true) || is_new;
    return is_new || tell_all_symbols();
}

// Most assumptions fail for a size of 0 or 1, and the sizes beside it can then stay symbols.
bool Disclosure::tell_symbols_of(const Dim& broken_requirement) {
    std::set<std::string> names;
    collect_symbols(broken_requirement, names);
    std::set<std::string> degenerate = names;
    std::erase_if(degenerate, [&](const std::string& name) { return symbols_.at(name) > 1; });
    return tell_symbols(degenerate) || tell_symbols(names) || tell_all_symbols();
}

bool Disclosure::tell_symbols(const std::set<std::string>& names) {
    bool is_new = false;
    for (const std::string& name : names) {
        if (scope_.fixed.contains(name) || !facts_.symbols.emplace(name, symbols_.at(name)).second) continue;
        append_bytes(key_, std::as_bytes(std::span(name)));
        key_.push_back(symbols_.at(name));
        is_new = true;
    }
    return is_new;
}

bool Disclosure::tell_all_symbols() {
    std::set<std::string> names;
    for (const auto& symbol : symbols_) names.insert(symbol.first);
    return tell_symbols(names);
}

bool Disclosure::tell_elements(std::size_t parameter, bool as_sizes) {
    const UserTensor& tensor = *argument(parameter).tensors.front();
    ParameterFacts& facts = facts_.parameters[parameter];
    if (facts.elements || (as_sizes && facts.sizes)) return false;

    std::set<std::string> of_shape;
    const auto* known = std::get_if<ValueId>(&scope_.parameters[parameter]);
    for (const Dim& dim : known != nullptr ? scope_.known.shape(*known) : facts.type.value().shape)
        collect_symbols(dim, of_shape);
    tell_symbols(of_shape);

    const Weight& elements = elements_[parameter] = snapshot(tensor);
    if (as_sizes && can_be_sizes(tensor.element, element_count(tensor.shape))) {
        tell_sizes(parameter,
                   load_all<std::int64_t>({tensor.element, tensor.shape, elements->bytes().data()}));
        return true;
    }
    facts.elements = elements;
    key_.push_back(-1 - static_cast<std::int64_t>(parameter));
    append_bytes(key_, elements->bytes());
    return true;
}

bool Disclosure::assume_counts(const Wants& wants) {
    if (!wants.symbols.empty() || !wants.numbers.empty()) return false;
    bool is_new = false;
    for (const std::size_t parameter : wants.sizes) {
        const TensorType& type = scope_.known.type(std::get<ValueId>(scope_.parameters[parameter]));
        if (!type.is_static() || !can_be_sizes(type.element, type.element_count().offset())) return false;
        if (facts_.parameters[parameter].sizes) continue;
        tell_sizes(parameter, Integers(static_cast<std::size_t>(type.element_count().offset()), 0));
        is_new = true;
    }
    return is_new;
}

void Disclosure::tell_sizes(std::size_t parameter, const Integers& numbers) {
    Shape& sizes = facts_.parameters[parameter].sizes.emplace();
    key_.insert(key_.end(), {-1 - static_cast<std::int64_t>(parameter), varies});
    for (const std::int64_t size : numbers) {
        const std::optional<std::int64_t> start = start_of_range(size);
        key_.push_back(start.value_or(size));
        const Dim distance =
            start ? new_symbol(parameter, "_element", sizes.size(), std::abs(size - *start)) : 0;
        sizes.push_back(size < 0 ? key_.back() - distance : key_.back() + distance);
    }
}

const UserValue& Disclosure::argument(std::size_t parameter) const {
    if (!arguments_.empty()) return arguments_[parameter];
    fail(ErrorCode::invalid_argument, "what is compiled depends on the values of input '",
         scope_.model->inputs[parameter].name, "'. Bind the inputs to a context and warm that up");
}

Dim Disclosure::new_symbol(std::size_t parameter, std::string_view kind, std::size_t index,
                           std::int64_t value) {
    std::string name = concatenate('@', scope_.depth, '.', parameter, kind, index);
    while (!symbols_.emplace(name, value).second) name += '\'';
    return Dim::symbol(name);
}

}  // namespace backplane::core
