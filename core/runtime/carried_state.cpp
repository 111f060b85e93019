#include "runtime/carried_state.hpp"

#include <numeric>

#include "runtime/setback.hpp"

namespace backplane::core {
namespace {

constexpr std::int64_t least_capacity = 16;

}  // namespace

SharedTensor CarriedState::allocate(DataType element, const Integers& shape) {
    try {
        return std::make_shared<const UserTensor>(allocate_tensor(home_, element, shape));
    } catch (const Setback& setback) {
        logger_.warning("a state moves to the host, and each run will copy it: ", setback.what());
        home_.reset();
        return allocate(element, shape);
    }
}

void CarriedState::set(const UserTensor& tensor) {
    SharedTensor copy = allocate(tensor.element, tensor.shape);
    copy_tensor(tensor, *copy);
    shape_ = tensor.shape;
    stored_ = std::move(copy);
    is_only_started_ = false;
}

void CarriedState::start(const Declaration& input, const SymbolValues& symbols) {
    Integers shape;
    for (const Dim& dim : input.shape.value_or(Shape())) {
        if (shape.size() == carried_.growing_axis) {
            shape.push_back(0);
        } else if (dim.is_constant() || symbols.contains(*dim.as_symbol())) {
            shape.push_back(evaluate(dim, symbols));
        }
    }
    if (!input.element || !input.shape || shape.size() != input.shape->size())
        fail(ErrorCode::invalid_argument, "the other inputs do not tell the shape of the state '", input.name,
             "'. Bind its first value");
    set(*filled_on_host(*input.element, shape, 0));
    is_only_started_ = true;
}

SharedTensor CarriedState::copy_on_host() const {
    if (!carried_.growing_axis) return core::copy_on_host(*stored_);
    auto copy = std::make_shared<const UserTensor>(allocate_tensor(nullptr, stored_->element, shape_));
    copy_positions(*stored_, *copy, 0, shape_[*carried_.growing_axis]);
    return copy;
}

void CarriedState::pad_to(std::int64_t capacity) {
    const std::size_t axis = carried_.growing_axis.value();
    if (padded_.lock() == stored_ && stored_->shape[axis] == capacity) return;
    Integers roomy = shape_;
    roomy[axis] = capacity;
    const SharedTensor padded = allocate(stored_->element, roomy);
    copy_tensor(*filled_on_host(stored_->element, roomy, 0), *padded);
    copy_positions(*stored_, *padded, 0, shape_[axis]);
    padded_ = stored_ = padded;
}

const SharedTensor& CarriedState::target(DataType element, std::span<const std::int64_t> shape) {
    if (!target_ || target_->element != element || !std::ranges::equal(target_->shape, shape))
        target_ = allocate(element, {shape.begin(), shape.end()});
    return target_;
}

void CarriedState::make_room_for(const UserTensor& output) {
    if (!carried_.growing_axis) return;
    const std::size_t axis = *carried_.growing_axis;
    const std::int64_t needed = shape_[axis] + output.shape[axis];
    if (needed <= stored_->shape[axis]) return;
    Integers roomy = shape_;
    roomy[axis] = std::max(needed + (needed / 2), least_capacity);
    SharedTensor grown = allocate(stored_->element, roomy);
    copy_positions(*stored_, *grown, 0, shape_[axis]);
    stored_ = std::move(grown);
}

void CarriedState::advance(const SharedTensor& output) {
    is_only_started_ = false;
    if (const std::optional<std::size_t> axis = carried_.growing_axis) {
        copy_positions(*output, *stored_, shape_[*axis], output->shape[*axis]);
        shape_[*axis] += output->shape[*axis];
        return;
    }
    shape_ = output->shape;
    // The old state serves as the next run's target.
    const bool was_target = output == target_;
    SharedTensor old = std::exchange(stored_, output);
    if (was_target) target_ = std::move(old);
}

void CarriedState::copy_positions(const UserTensor& from, const UserTensor& to, std::int64_t first,
                                  std::int64_t count) const {
    const auto axis = static_cast<std::ptrdiff_t>(carried_.growing_axis.value());
    const auto extent = [](auto begin, auto end) {
        return std::accumulate(begin, end, std::int64_t{1}, std::multiplies());
    };
    const std::uint64_t step = extent(shape_.begin() + axis + 1, shape_.end()) * size_of(from.element);
    const auto part = [&](const UserTensor& tensor, std::int64_t line, std::int64_t position) {
        DeviceBuffer buffer = tensor.buffer;
        buffer.offset += ((line * tensor.shape[axis]) + position) * step;
        buffer.size = count * step;
        buffer.alignment = size_of(tensor.element);
        return buffer;
    };
    for (std::int64_t line = 0; line < extent(shape_.begin(), shape_.begin() + axis); ++line)
        copy_buffer(from.place(), part(from, line, 0), to.place(), part(to, line, first), nullptr);
}

}  // namespace backplane::core
