#pragma once

#include "runtime/model.hpp"

namespace backplane::core {

/// See `bp_bucket`.
struct BucketRequest {
    std::string dimension;
    std::string mask;
    double hidden = 0;
};

/// Pads a model's symbolic dimensions to a few sizes. Along each axis that grows with such a dimension, the
/// padding follows that dimension's own positions: in a decoder it lies between the past and what a step
/// appends.
class Buckets {
public:
    Buckets() = default;
    /// Throws unless the requests suit the model.
    Buckets(const Model& model, std::span<const BucketRequest> requests);

    [[nodiscard]] bool empty() const { return buckets_.empty(); }
    /// The symbols that the model runs with, for those of the caller's inputs.
    [[nodiscard]] SymbolValues widen(SymbolValues symbols) const;

    // `symbols` are the caller's. These give null if the port has no padding.
    [[nodiscard]] SharedTensor pad_input(std::size_t input, const UserTensor& tensor,
                                         const SymbolValues& symbols) const;
    [[nodiscard]] SharedTensor cut_output(std::size_t output, const UserTensor& tensor,
                                          const SymbolValues& symbols) const;
    /// The shape that the caller gets, if the output has padding.
    [[nodiscard]] std::optional<Integers> cut_shape(std::size_t output, const SymbolValues& symbols) const;

private:
    struct Bucket {
        std::string dimension;
        std::string masked;  ///< The mask's own symbol, which grows by as much.
        std::size_t mask;
        double hidden;
        /// Whether it starts the axes that the model joins of it and more, or else ends them. Absent if
        /// neither.
        std::optional<bool> comes_first;

        [[nodiscard]] std::int64_t padding(const SymbolValues& symbols) const;
        void widen(SymbolValues& symbols) const;
    };

    /// Positions along an axis that only the padded tensor has.
    struct Gap {
        std::size_t axis;
        std::int64_t start;
        std::int64_t length;
        const Bucket* bucket;
    };

    [[nodiscard]] std::vector<Gap> gaps_in(const Shape& shape, const SymbolValues& symbols) const;

    std::vector<Bucket> buckets_;
    std::vector<Shape> inputs_;
    std::vector<Shape> outputs_;
    std::vector<Carried> carried_;
};

}  // namespace backplane::core
