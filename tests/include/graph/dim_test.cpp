#include <cmath>
#include <random>

#include <catch2/catch_test_macros.hpp>

#include <backplane/graph/dim_algebra.hpp>

namespace backplane {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");
const Dim i = Dim::index("i", n);
const Dim j = Dim::index("j", 4);
const Dim k = Dim::index("k", (2 * m) + 1);

/// Values for all of the above. Where `n` is 0 there is no `i`.
std::vector<SymbolValues> make_points(unsigned seed) {
    std::mt19937 random(seed);
    const auto below = [&](std::int64_t extent) { return static_cast<std::int64_t>(random() % extent); };
    std::vector<SymbolValues> points;
    for (const std::int64_t n_value : {0, 1, 2, 3, 7, 12}) {
        for (const std::int64_t m_value : {0, 1, 2, 5, 9}) {
            // Bounds fail at the ends of the ranges, so those come up most often.
            const auto index = [&](std::int64_t extent) {
                return std::clamp<std::int64_t>(below(3 * extent) - extent, 0, extent - 1);
            };
            SymbolValues& point = points.emplace_back(SymbolValues{
                {"n", n_value}, {"m", m_value}, {"j", index(4)}, {"k", index((2 * m_value) + 1)}});
            if (n_value > 0) point["i"] = index(n_value);
        }
    }
    return points;
}

const std::vector<SymbolValues> points = make_points(1);

/// An expression, and its value at each point by plain arithmetic: absent after a division by zero.
struct Sample {
    Dim dim;
    std::vector<std::optional<std::int64_t>> values;
};

std::int64_t plain_floor_div(std::int64_t x, std::int64_t y) {
    return static_cast<std::int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
}

struct Operation {
    Dim (*symbolic)(const Dim&, const Dim&);
    std::int64_t (*plain)(std::int64_t, std::int64_t);
    bool divides = false;
};

const std::vector<Operation> arithmetic{
    {[](const Dim& x, const Dim& y) { return x + y; }, [](auto x, auto y) { return x + y; }},
    {[](const Dim& x, const Dim& y) { return x + y; }, [](auto x, auto y) { return x + y; }},
    {[](const Dim& x, const Dim& y) { return x - y; }, [](auto x, auto y) { return x - y; }},
    {[](const Dim& x, const Dim& y) { return x * y; }, [](auto x, auto y) { return x * y; }},
    {min, [](auto x, auto y) { return std::min(x, y); }},
    {max, [](auto x, auto y) { return std::max(x, y); }},
    {floor_div, plain_floor_div, true},
    {floor_div, plain_floor_div, true},
    {floor_mod, [](auto x, auto y) { return ((x % y) + y) % y; }, true},
};

class Generator {
public:
    explicit Generator(unsigned seed) : random_(seed) {}

    Sample sample(int depth) {
        if (depth == 0) return leaf();
        const Operation& operation = arithmetic[random_() % arithmetic.size()];
        Sample left = sample(depth - 1);
        const Sample right = sample(static_cast<int>(random_() % depth));
        left.dim = operation.symbolic(left.dim, right.dim);
        for (std::size_t at = 0; at < points.size(); ++at) {
            auto& value = left.values[at];
            const bool defined = value && right.values[at] && !(operation.divides && right.values[at] == 0);
            value = defined ? std::optional(operation.plain(*value, *right.values[at])) : std::nullopt;
        }
        return left;
    }

private:
    Sample leaf() {
        static const std::vector<Dim> leaves{n, m, i, j, k, n, m, -3, -1, 1, 2, 2, 3, 4, 4, 8};
        Sample leaf{leaves[random_() % leaves.size()], {}};
        for (const SymbolValues& point : points) {
            const std::string* name = leaf.dim.as_symbol();
            auto& value = leaf.values.emplace_back();
            if (name == nullptr) value = leaf.dim.offset();
            if (name != nullptr && point.contains(*name)) value = point.at(*name);
        }
        return leaf;
    }

    std::mt19937 random_;
};

constexpr int rounds = 900;

/// Whether `holds(point, value)` wherever the sample has a value.
bool everywhere(const Sample& sample, const std::function<bool(const SymbolValues&, std::int64_t)>& holds) {
    for (std::size_t at = 0; at < points.size(); ++at) {
        if (sample.values[at] && !holds(points[at], *sample.values[at])) return false;
    }
    return true;
}

TEST_CASE("simplified expressions have the values that plain arithmetic gives") {
    Generator generator(2);
    for (int round = 0; round < rounds; ++round) {
        const Sample sample = generator.sample(1 + (round % 4));
        CAPTURE(round, sample.dim);
        REQUIRE(everywhere(sample, [&](const SymbolValues& point, std::int64_t value) {
            return evaluate(sample.dim, point) == value;
        }));
    }
}

TEST_CASE("substituting some symbols and evaluating the rest gives the same value") {
    Generator generator(3);
    for (int round = 0; round < rounds / 3; ++round) {
        const Sample sample = generator.sample(3);
        CAPTURE(round, sample.dim);
        REQUIRE(everywhere(sample, [&](SymbolValues point, std::int64_t value) {
            const std::int64_t n_value = point.extract("n").mapped();
            const std::int64_t m_value = point.extract("m").mapped();
            point["half"] = m_value / 2;
            const Substitution replacements{{"n", n_value}, {"m", (2 * Dim::symbol("half")) + (m_value % 2)}};
            return evaluate(substitute(sample.dim, replacements), point) == value;
        }));
    }
}

TEST_CASE("nothing is proved that has a counterexample") {
    Generator generator(4);
    int sharp_proofs = 0;
    for (int round = 0; round < rounds; ++round) {
        const Sample sample = generator.sample(1 + (round % 4));
        std::set<std::int64_t> values;
        for (const auto& value : sample.values) {
            if (value) values.insert(*value);
        }
        if (values.size() < 2) continue;
        // The false claims that are nearest to true ones.
        CAPTURE(round, sample.dim);
        REQUIRE_FALSE(provably_less(*values.begin(), sample.dim));
        REQUIRE_FALSE(provably_less(sample.dim, *values.rbegin()));
        sharp_proofs += provably_at_most(*values.begin(), sample.dim) ? 1 : 0;
    }
    CHECK(sharp_proofs > rounds / 10);
}

TEST_CASE("an order that is proved between two expressions holds") {
    Generator generator(5);
    int proofs = 0;
    for (int round = 0; round < rounds; ++round) {
        const Sample left = generator.sample(2);
        const Sample right = generator.sample(2);
        if (!provably_at_most(left.dim, right.dim)) continue;
        ++proofs;
        CAPTURE(round, left.dim, right.dim);
        for (std::size_t at = 0; at < points.size(); ++at) {
            if (left.values[at] && right.values[at]) REQUIRE(*left.values[at] <= *right.values[at]);
        }
    }
    CHECK(proofs > rounds / 20);
}

TEST_CASE("polynomials have one spelling") {
    CHECK((n + 1) * (n - 1) == (n * n) - 1);
    CHECK((n * m) - (m * n) == 0);
    CHECK(min(n, m) == min(m, n));
    CHECK(concatenate((2 * n * m) - n - 3) == "2*m*n - n - 3");
}

TEST_CASE("flattened indices come apart again") {
    CHECK(floor_div((4 * i) + j, 4) == i);
    CHECK(floor_mod((4 * i) + j, 4) == j);
    CHECK(floor_div((n * j) + i, n) == j);
    CHECK(floor_mod((n * j) + i, n) == i);
    CHECK(floor_div((4 * i) + j, 8) == floor_div(i, 2));
    CHECK(floor_div(floor_div(n, 2), 3) == floor_div(n, 6));
    CHECK((3 * floor_div(n, 3)) + floor_mod(n, 3) == n);
    CHECK(ceil_div((4 * n) + 1, 4) == n + 1);
}

TEST_CASE("the bounds of indices and remainders are provable") {
    CHECK(provably_within((n * j) + i, 4 * n));
    CHECK(provably_within(floor_mod(n, 5), 5));
    CHECK(provably_at_most(floor_div(n, m + 1), n));
    CHECK(provably_at_most(min(n, 7), max(n, m)));
    CHECK_FALSE(provably_at_most(1, n));
}

TEST_CASE("substitution reaches the extent of an index") {
    CHECK(substitute(i, {{"n", 1}}) == 0);
    CHECK_FALSE(provably_less(substitute(i, {{"n", n + 1}}), n));
}

TEST_CASE("overflow and missing symbols are errors") {
    const Dim most = std::numeric_limits<std::int64_t>::max();
    CHECK_THROWS_AS(most + 1, Error);
    CHECK_THROWS_AS(floor_div(-most - 1, -1), Error);
    CHECK_THROWS_AS(evaluate(n * n, {{"n", std::int64_t{1} << 32}}), Error);
    CHECK_THROWS_AS(evaluate(n, {{"m", 1}}), Error);
    CHECK_FALSE(provably_at_most(most * n, -most * n));
}

}  // namespace
}  // namespace backplane
