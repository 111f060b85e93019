#include "runtime/host_steps.hpp"

#include "runtime/sequences.hpp"
#include "support/limits.hpp"

namespace backplane::core {
namespace {

using Kind = HostStep::Kind;

/// Runs the step's own work, whose failures are those of its node with the run's inputs.
template <typename Work>
auto on_behalf_of(const HostStep& step, const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        fail(error.code() == ErrorCode::invalid_model ? ErrorCode::invalid_argument : error.code(),
             step.origin, ": ", error.what());
    }
}

std::int64_t number_in(const UserValue& value, std::int64_t otherwise) {
    if (value.kind == ValueKind::nothing) return otherwise;
    const Integers numbers = integers_of(*value.tensors.front());
    if (numbers.size() != 1)
        fail(ErrorCode::invalid_argument, "a single value is needed, not ", list_text(numbers));
    return numbers.front();
}

bool holds(const UserValue& condition) {
    if (condition.kind != ValueKind::tensor || condition.tensors.front()->element != DataType::boolean ||
        condition.tensors.front()->buffer.size != 1) {
        fail(ErrorCode::invalid_argument, "the condition must be one bool");
    }
    std::byte truth{};
    copy_to_host(*condition.tensors.front(), {&truth, 1});
    return truth != std::byte{0};
}

/// The place that `position` names. It may be at most `last` from the end, and is that one if omitted.
auto place_in(const std::vector<SharedTensor>& items, const UserValue& position, std::int64_t last) {
    const std::int64_t length = std::ssize(items);
    return items.begin() + position_in_sequence(number_in(position, length + last), length, length + last);
}

void insert(std::vector<SharedTensor>& items, const SharedTensor& added, const UserValue& position) {
    if (!items.empty() && items.front()->element != added->element) {
        fail(ErrorCode::invalid_argument, "a sequence of ", items.front()->element, " cannot hold ",
             type_text(added->element, added->shape));
    }
    items.insert(place_in(items, position, 0), added);
}

Integers part_sizes(std::int64_t extent, const UserValue& given) {
    const auto expect_few = [](std::int64_t parts) {
        if (parts > most_parts_of_a_split)
            fail(ErrorCode::unsupported, "it has more than ", most_parts_of_a_split, " parts");
    };
    if (given.kind == ValueKind::tensor && !given.tensors.front()->shape.empty()) {
        expect_few(given.tensors.front()->shape.front());
        return integers_of(*given.tensors.front());
    }
    const std::int64_t size = number_in(given, 1);
    if (size < 1) fail(ErrorCode::invalid_argument, "parts cannot have size ", size);
    expect_few((extent / size) + (extent % size != 0 ? 1 : 0));
    Integers sizes(extent / size, size);
    if (extent % size != 0) sizes.push_back(extent % size);
    return sizes;
}

void work_on_sequence(const StepCall& call, UserValue& result) {
    const HostStep& step = call.step;
    const std::span<UserValue> operands = call.operands;
    UserValue& subject = operands.front();
    switch (step.kind) {
        case Kind::length: return result.assign(integer_tensor(std::ssize(subject.items()), call.payer));
        case Kind::at: return result.assign(*place_in(subject.items(), operands[1], -1));
        case Kind::concat:
            return result.assign(join_tensors(subject.items(), step.axis, !step.parts_have_axis, call.payer));
        case Kind::erase: subject.tensors.erase(place_in(subject.own_items(), operands[1], -1)); break;
        case Kind::insert: insert(subject.own_items(), operands[1].tensors.front(), operands[2]); break;
        default: {
            const UserTensor& whole = *subject.tensors.front();
            const Integers sizes = part_sizes(whole.shape[step.axis], operands[1]);
            subject = {ValueKind::sequence,
                       split_tensor(whole, step.axis, sizes, step.parts_have_axis, call.payer)};
        }
    }
    std::swap(result, subject);
}

void take_branch(const StepCall& call, std::vector<UserValue>& results) {
    Activation& body = *call.bodies[holds(call.operands.front()) ? 0 : 1];
    std::ranges::swap_ranges(call.operands.subspan(1), body.arguments());
    body.run(call.symbols, call.terms, results);
}

SharedTensor stack(const StepCall& call, std::size_t index, std::span<const SharedTensor> rows) {
    if (!rows.empty()) return join_tensors(rows, 0, true, call.payer);
    const std::optional<TensorType>& row = call.step.rows[index];
    if (!row)
        fail(ErrorCode::invalid_argument,
             "it ran no iteration, and its body does not declare the type of its rows");
    Integers shape = evaluate(row->shape, call.symbols);
    shape.insert(shape.begin(), 0);
    return std::make_shared<const UserTensor>(allocate_tensor(nullptr, row->element, shape));
}

void lend(const UserValue& value, UserValue& argument) {
    if (value.kind == ValueKind::sequence) {
        argument = {value.kind, {}, &value.items()};
    } else {
        argument = value;
    }
}

/// One tensor may stand in these lists any number of times.
std::uint64_t bytes_of_lists(std::span<const UserValue> carried,
                             std::span<const std::vector<SharedTensor>> rows) {
    std::uint64_t entries = 0;
    for (const UserValue& value : carried) entries += value.tensors.capacity();
    for (const std::vector<SharedTensor>& list : rows) entries += list.capacity();
    return entries * sizeof(SharedTensor);
}

void iterate(const StepCall& call, std::vector<UserValue>& results) {
    const HostStep& step = call.step;
    Activation& body = *call.bodies.front();
    const std::span<UserValue> carried = call.operands.subspan(2, step.carried);
    const std::span<UserValue> captured = call.operands.subspan(2 + step.carried);
    std::vector<std::vector<SharedTensor>> rows(step.rows.size());
    Charge lists(call.payer.get());
    const std::int64_t trips = number_in(call.operands[0], INT64_MAX);
    bool goes_on = holds(call.operands[1]);
    for (std::int64_t number = 0; goes_on && number < trips; ++number) {
        const std::span<UserValue> arguments = body.arguments();
        arguments.front().assign(integer_tensor(number, call.payer));
        auto argument = std::ranges::swap_ranges(carried, arguments.subspan(1)).in2;
        for (const UserValue& value : captured) lend(value, *argument++);
        body.run(call.symbols, call.terms, results);
        std::ranges::swap_ranges(carried, std::span(results).subspan(1));
        on_behalf_of(step, [&] {
            goes_on = holds(results.front());
            for (std::size_t index = 0; index < rows.size(); ++index) {
                const UserValue& row = results[1 + step.carried + index];
                if (row.kind != ValueKind::tensor)
                    fail(ErrorCode::invalid_argument, "it cannot stack ", kind_text(row.kind));
                rows[index].push_back(row.tensors.front());
            }
            lists.set(bytes_of_lists(carried, rows));
        });
    }
    for (UserValue& value : carried) value.own_items();
    results.resize(step.carried + rows.size());
    std::ranges::swap_ranges(carried, results);
    for (std::size_t index = 0; index < rows.size(); ++index)
        results[step.carried + index].assign(
            on_behalf_of(step, [&] { return stack(call, index, rows[index]); }));
}

}  // namespace

void perform(const StepCall& call, std::vector<UserValue>& results) {
    if (call.step.kind == Kind::branch) return take_branch(call, results);
    if (call.step.kind == Kind::loop) return iterate(call, results);
    results.resize(std::max<std::size_t>(results.size(), 1));
    on_behalf_of(call.step, [&] { work_on_sequence(call, results.front()); });
}

}  // namespace backplane::core
