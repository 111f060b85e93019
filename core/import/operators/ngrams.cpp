#include <bit>

#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

// The pool of n-grams becomes a trie, which is walked from every position of the input at once. A step is a
// binary search, so the work hardly grows with the pool.

namespace backplane::core::lowering {
namespace {

using Table = std::map<std::int64_t, std::int64_t>;

/// Each token of an n-gram adds a search of the whole pool to the graph.
constexpr std::int64_t longest_gram = 64;

template <typename T>
Tensor constant_list(NodeContext& node, const std::vector<T>& values) {
    return node.constant({TensorType{data_type_of<T>(), {std::ssize(values)}}, copy_to_weight<T>(values)});
}

/// The value of each key, or 0 where the table has none.
Tensor look_up(NodeContext& node, const Table& table, Tensor keys) {
    Integers known;
    Integers values;
    for (const auto& [key, value] : table) {
        known.push_back(key);
        values.push_back(value);
    }
    Tensor place = broadcast(scalar_like(keys, 0.0), keys.shape());
    if (table.empty()) return place;
    const auto at = [](Tensor list, Tensor index) { return take(list, 0, index, Indices::in_range); };
    const Tensor sorted = constant_list(node, known);
    for (std::size_t step = std::bit_floor(table.size()); step > 0; step /= 2) {
        const Tensor further =
            minimum(place + static_cast<double>(step), static_cast<double>(table.size() - 1));
        place = select(at(sorted, further) <= keys, further, place);
    }
    return select(equal(at(sorted, place), keys), at(constant_list(node, values), place), 0);
}

/// Tokens, states and n-grams are numbered from 1, so that 0 can be a token that is not in the pool and a
/// dead end.
struct Trie {
    static constexpr std::int64_t root = 1;

    std::int64_t stride = 0;  ///< Greater than any token's number.
    Table tokens;
    Table transitions;  ///< From `state * stride + token`.
    Table grams;        ///< For a state that ends an n-gram: its number in the pool.

    void add(std::span<const std::int64_t> gram) {
        std::int64_t state = root;
        for (const std::int64_t token : gram) {
            const std::int64_t number = tokens.try_emplace(token, std::ssize(tokens) + 1).first->second;
            state = transitions.try_emplace((state * stride) + number, root + std::ssize(transitions) + 1)
                        .first->second;
        }
        expect(grams.try_emplace(state, std::ssize(grams) + 1).second, "the pool has the n-gram ",
               list_text(gram), " twice");
    }
};

Trie read_pool(NodeContext& node) {
    const Integers pool = node.integers("pool_int64s");
    Integers starts = node.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    expect(starts.front() >= 0 && std::ranges::is_sorted(starts),
           "attribute 'ngram_counts' does not fit the pool");
    Trie trie{.stride = std::ssize(pool) + 1};
    for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
        expect((starts[length] - starts[length - 1]) % length == 0, "the pool ends inside a ", length,
               "-gram");
        for (std::int64_t start = starts[length - 1]; start < starts[length]; start += length) {
            trie.add(std::span(pool).subspan(start, length));
        }
    }
    return trie;
}

/// How often each n-gram occurs in each row of `x`.
Tensor count_grams(NodeContext& node, const Trie& trie, Tensor x) {
    const std::int64_t shortest = node.integer("min_gram_length");
    const std::int64_t longest = node.integer("max_gram_length");
    const std::int64_t skips = node.integer("max_skip_count");
    expect(shortest >= 1 && shortest <= longest && skips >= 0,
           "the lengths of the n-grams or the skips are invalid");
    const std::int64_t lengths = std::min(longest, std::ssize(node.integers("ngram_counts")));
    if (lengths > longest_gram) refuse("an n-gram of more than ", longest_gram, " tokens");
    const Dim size = x.dim(1);
    const Tensor tokens = pad(look_up(node, trie.tokens, x), 0, {0, 0}, {0, 1});
    const Tensor gap = placed(node.iota(min(size, skips) + 1), 0, 2) + 1;

    Tensor counts = broadcast(scalar_like(x, 0.0), {x.dim(0), std::ssize(trie.grams) + 1});
    Tensor state = scalar_like(x, Dim(Trie::root));
    for (std::int64_t length = 1; length <= lengths; ++length) {
        // A single token is counted once, not once for each gap.
        const Tensor reach = length == 1 ? scalar_like(x, 0.0) : gap * static_cast<double>(length - 1);
        const Tensor position = minimum(positions(x, 1) + reach, scalar_like(x, size));
        const Tensor token = take(tokens, 1, position, Indices::in_range);
        state = look_up(node, trie.transitions, (state * static_cast<double>(trie.stride)) + token);
        if (length < shortest) continue;
        counts = scatter(counts, {0, by_index}, {look_up(node, trie.grams, state)},
                         broadcast(scalar_like(x, 1.0), state.shape()), Combiner::add);
    }
    return slice_axis(counts, 1, 1, std::ssize(trie.grams));
}

Tensors vectorize(NodeContext& node) {
    if (node.attribute("pool_strings")) refuse("element type string");
    const Tensor x = node.input(0);
    expect(is_integer(x.element()) && (x.rank() == 1 || x.rank() == 2), "the input is ", x.type(),
           ", not one or two axes of integers");
    const Integers places = node.integers("ngram_indexes");
    expect(!places.empty() && std::ranges::min(places) >= 0,
           "attribute 'ngram_indexes' is empty or negative");
    const Trie trie = read_pool(node);
    node.require_equal(std::ssize(places), std::ssize(trie.grams), "the length of 'ngram_indexes'");
    const Tensor rows = placed(cast(x, DataType::i64), 2 - x.rank(), 2);
    Tensor scores = cast(count_grams(node, trie, rows), DataType::f32);

    const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
    if (mode == "IDF") scores = minimum(scores, 1);
    const auto weights = node.get<std::vector<double>>("weights", std::vector<double>());
    if (mode != "TF" && !weights.empty()) {
        node.require_equal(std::ssize(weights), std::ssize(places), "the number of weights");
        scores = scores * cast(constant_list(node, weights), DataType::f32);
    }
    const Dim outputs = Dim(std::ranges::max(places)) + 1;
    const Tensor y = scatter(broadcast(scalar_like(scores, 0.0), {rows.dim(0), outputs}), {0, by_index},
                             {placed(constant_list(node, places), 1, 2)}, scores, Combiner::add);
    return {reshape(y, joined({x.dims(0, x.rank() - 1), {outputs}}))};
}

}  // namespace

Family ngram_operators() {
    return {{"TfIdfVectorizer", vectorize}};
}

}  // namespace backplane::core::lowering
