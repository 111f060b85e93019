#include <backplane/graph/operations.hpp>

#include "conformance/groups.hpp"
#include "conformance/offer.hpp"

namespace backplane::core::conformance {
namespace {

/// Few models compute in these, and their code is that of a common type with another width.
constexpr std::array rare_types{DataType::i16, DataType::u16, DataType::u32, DataType::u64, DataType::f64};

bool has_edge_values(const Variant* variant) {
    return std::ranges::any_of(variant->operands,
                               [](const Source& operand) { return operand.fill.kind == Fill::Kind::edges; });
}

/// The variants of one operation on one type, and what has become of them.
class OperationCheck {
public:
    OperationCheck(Rig& rig, Op op, DataType type) : rig_(rig), op_(op), type_(type) {}

    Outcome run() {
        const Variants variants = variants_of(op_, type_);
        std::vector<const Variant*> symbolic;
        std::vector<const Variant*> fixed;
        std::vector<const Variant*> failing;
        for (const Variant& variant : variants) {
            const bool is_symbolic = trial_of(variant, op_, type_, rig_).is_symbolic();
            (variant.must_fail ? failing : is_symbolic ? symbolic : fixed).push_back(&variant);
        }
        try_together(symbolic);
        if (computed_ && declined_ == 0 && std::ranges::count(rare_types, type_) != 0) thin_out(fixed);
        try_together(fixed);
        try_each(failing);
        if (!computed_) return {Outcome::Result::refused, objection_};
        if (declined_ == 0) return {};
        return {Outcome::Result::passed,
                concatenate("declined ", declined_, " of ", variants.size(), " variants, such as '",
                            first_declined_, "': ", objection_)};
    }

private:
    /// Keeps the edge values, and a third of the rest. Types and seeds take different thirds.
    void thin_out(std::vector<const Variant*>& variants) {
        std::uint64_t turn = rig_.random()() + static_cast<std::uint64_t>(type_);
        std::erase_if(variants,
                      [&](const Variant* variant) { return !has_edge_values(variant) && turn++ % 3 != 0; });
    }

    /// Compiling is the slow part, so variants share one graph. They part if anything is declined or wrong.
    void try_together(const std::vector<const Variant*>& variants) {
        if (variants.size() < 2) return try_each(variants);
        Trial together{.name = concatenate(variants.size(), " variants that are right apart, in one graph")};
        for (const Variant* variant : variants) together.add_variant(*variant, op_, type_, rig_);
        const bool needs_fixing = together.is_symbolic() && rig_.capability().static_shapes_only;
        if (needs_fixing || Offer(rig_, together.graph).objection) return try_each(variants);
        const auto error = error_of([&] { computed_ = attempt(rig_, together).computed || computed_; });
        if (!error) return;
        try_each(variants);
        throw Error(*error);
    }

    void try_each(const std::vector<const Variant*>& variants) {
        for (const Variant* variant : variants) {
            const Attempt result = attempt(rig_, trial_of(*variant, op_, type_, rig_));
            computed_ = computed_ || result.computed;
            if (result.objection.empty() || result.computed || declined_++ > 0) continue;
            first_declined_ = variant->name;
            objection_ = result.objection;
        }
    }

    Rig& rig_;
    Op op_;
    DataType type_;
    bool computed_ = false;
    std::size_t declined_ = 0;
    std::string first_declined_;
    std::string objection_;
};

}  // namespace

Checks operation_checks() {
    Checks checks;
    for (const OpInfo& op : operations) {
        for (const DataTypeInfo& type : data_types) {
            if (variants_of(op.op, type.type).empty()) continue;
            const auto run = [&op, &type](Rig& rig) { return OperationCheck(rig, op.op, type.type).run(); };
            checks.push_back({.name = concatenate("operations/", op.name, '/', type.name),
                              .operation = std::string(op.name),
                              .type = type.type,
                              .is_primitive = is_primitive(op.op),
                              .run = [run](const Subject& subject) { return outcome_of(subject, run); }});
        }
    }
    return checks;
}

}  // namespace backplane::core::conformance
