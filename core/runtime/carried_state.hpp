#pragma once

#include "import/piece.hpp"
#include "runtime/buffers.hpp"
#include "support/log.hpp"

namespace backplane::core {

/// One tensor that a context keeps from run to run.
class CarriedState {
public:
    /// `home` is where it is kept for as long as there is room; null is the host.
    CarriedState(Carried carried, std::shared_ptr<const Device> home, Logger logger)
        : carried_(std::move(carried)), home_(std::move(home)), logger_(std::move(logger)) {}

    [[nodiscard]] const Carried& carried() const { return carried_; }
    /// What the graph takes: if the state grows, with room to spare. Null until there is a state.
    [[nodiscard]] const SharedTensor& stored() const { return stored_; }
    /// Without the spare room.
    [[nodiscard]] const Integers& shape() const { return shape_; }

    void reset() { stored_.reset(); }
    /// Forgets a start that no run has built on, since the other inputs' sizes may have changed.
    void take_back_start() {
        if (is_only_started_) reset();
    }
    /// Copies the tensor.
    void set(const UserTensor& tensor);
    /// Starts empty if it grows, and as zeros if not. `symbols` are those of the other inputs.
    void start(const Declaration& input, const SymbolValues& symbols);
    [[nodiscard]] SharedTensor copy_on_host() const;

    /// Gives a state that grows this much room in all, with zeros in what is spare.
    void pad_to(std::int64_t capacity);

    /// A tensor for a run to write the output to.
    const SharedTensor& target(DataType element, std::span<const std::int64_t> shape);
    /// Makes sure that `advance` need not allocate.
    void make_room_for(const UserTensor& output);
    void advance(const SharedTensor& output);

private:
    [[nodiscard]] SharedTensor allocate(DataType element, const Integers& shape);
    /// Copies `count` positions of the growing axis from the start of `from` to position `first` of `to`.
    void copy_positions(const UserTensor& from, const UserTensor& to, std::int64_t first,
                        std::int64_t count) const;

    Carried carried_;
    std::shared_ptr<const Device> home_;
    Logger logger_;
    SharedTensor stored_;
    Integers shape_;
    SharedTensor target_;
    bool is_only_started_ = false;
    std::weak_ptr<const UserTensor> padded_;  ///< What `pad_to` has made last.
};

}  // namespace backplane::core
