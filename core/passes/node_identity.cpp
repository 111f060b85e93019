#include "passes/node_identity.hpp"

namespace backplane::core {
namespace {

std::optional<std::string_view> small_contents(const Weight& weight) {
    constexpr std::size_t most_bytes = 2048;
    if (weight == nullptr || weight->bytes().size() > most_bytes) return std::nullopt;
    return std::string_view(reinterpret_cast<const char*>(weight->bytes().data()), weight->bytes().size());
}

struct Hasher {
    std::size_t hash = 0;

    template <typename T>
    void operator()(const T& value) {
        hash = (hash * 1'000'003) + std::hash<T>()(value);
    }
    template <typename T>
    void operator()(const std::vector<T>& list) {
        for (const T& item : list) (*this)(item);
    }
    void operator()(const Dim& dim) {
        (*this)(dim.offset());
        for (const Dim::Term& term : dim.terms()) {
            (*this)(term.coefficient);
            for (const Dim::Factor& atom : term.factors) {
                (*this)(atom->name);
                (*this)(atom->left);
                (*this)(atom->right);
            }
        }
    }
};

}  // namespace

bool compute_the_same(const Node& first, const Node& second) {
    if (first.op != second.op || first.inputs != second.inputs || first.attributes != second.attributes) {
        return false;
    }
    const auto contents = small_contents(first.weight);
    return first.weight == second.weight || (contents && contents == small_contents(second.weight));
}

std::size_t hash_of(const Node& node) {
    Hasher hasher;
    hasher(node.op);
    hasher(node.inputs);
    for (const auto& attribute : node.attributes) std::visit(hasher, attribute.second);
    if (const auto contents = small_contents(node.weight)) {
        hasher(*contents);
    } else {
        hasher(node.weight);
    }
    return hasher.hash;
}

}  // namespace backplane::core
