#include "codegen/gpu/team.hpp"

#include <bit>

#include "codegen/arithmetic.hpp"

namespace backplane::codegen::gpu {
namespace {

using ir::Value;

/// With about this many threads a large GPU is busy, and more of them to a row only add work.
constexpr std::int64_t enough_threads = 1 << 16;
/// A thread that has fewer elements spends more on combining than on them.
constexpr std::int64_t least_trips = 4;
/// A row this short shares its cache lines with its neighbours, so one thread may have all of it.
constexpr std::int64_t longest_serial_row = 16;
/// Memory is read 32 bytes at a time or more.
constexpr std::int64_t least_neighbours = 8;
/// A length that is not known yet is more likely to be long.
constexpr std::int64_t likely_length = 512;
/// Rounding errors grow with the length of a sum, so a longer one is made of blocks.
constexpr std::int64_t most_additions = 256;

std::int64_t power_of_two_from(std::int64_t least) {
    return static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(least, 1))));
}

}  // namespace

TeamShape choose_team(const Workbench& bench, const Dim& rows, const Dim& length, bool lies_in_one_piece) {
    const std::int64_t elements =
        length.is_constant() ? length.offset() : std::max(typical_value(length), likely_length);
    if (elements <= longest_serial_row) return {};
    const std::int64_t useful = std::min(power_of_two_from(elements / least_trips), bench.threads);
    if (lies_in_one_piece) return {useful, 1};
    const std::int64_t count = std::max<std::int64_t>(typical_value(rows), 1);
    const std::int64_t room = bench.threads / std::min(power_of_two_from(count), least_neighbours);
    const std::int64_t size = std::min({useful, room, power_of_two_from(enough_threads / count)});
    return {size, bench.threads / size};
}

Value combine_across(Workbench& bench, const TeamShape& team, Combiner combiner, Value value) {
    TeamShape rest = team;
    for (; rest.size > 1 && rest.spacing < bench.tuning.target.subgroup;
         rest = {rest.size / 2, rest.spacing * 2})
        value = combine(combiner, value, bench.code.shuffle_xor(value, rest.spacing));
    if (rest.size == 1) return value;

    const Value exchange = bench.exchange(value.type.element);
    const Dim thread = bench.thread();
    bench.store(exchange, thread, value);
    bench.code.barrier();
    const Dim first =
        bench.cursor.hold("first", bench.threads, thread - (rest.member_of(thread) * rest.spacing));
    const Value total = bench.code.variable("total", value.type);
    bench.code.write(total, bench.load(exchange, first));
    bench.cursor.loop("member", rest.size, 1, rest.size, [&](const Dim& member) {
        const Value next = bench.load(exchange, first + (member * rest.spacing));
        bench.code.write(total, combine(combiner, bench.code.read(total), next));
    });
    bench.code.barrier();
    return bench.code.read(total);
}

Team::Team(Workbench& bench, TeamShape shape, Dim rows)
    : bench_(bench),
      shape_(shape),
      rows_(std::move(rows)),
      workgroups_(ceil_div(rows_, bench.threads / shape.size)) {
    const Dim thread = bench.thread();
    assigned_ =
        (bench.workgroup_in({workgroups_}).front() * (bench.threads / shape.size)) + shape.team_of(thread);
    row_ = bench.clamp(assigned_, rows_);
    member_ = bench.cursor.hold("member", shape.size, shape.member_of(thread));
}

void Team::if_needed(const std::function<void()>& body) {
    bench_.if_below(assigned_, rows_, [&](const Dim&) { body(); });
}

void Team::if_first(const std::function<void()>& body) {
    if_needed([&] { bench_.if_below(member_, 1, [&](const Dim&) { body(); }); });
}

Dim Team::own_trips(const Dim& length) {
    const Dim most = ceil_div(length, shape_.size);
    return most * shape_.size == length
               ? most
               : bench_.cursor.hold("trips", most + 1, ceil_div(length - member_, shape_.size));
}

void Team::for_trips(const Dim& length, const Dim& begin, const Dim& end,
                     const std::function<void(const Dim&)>& body) {
    bench_.cursor.loop("trip", ceil_div(length, shape_.size), begin, end, [&](const Dim& trip) {
        bench_.elements.scoped(
            [&] { body(bench_.cursor.hold("position", length, (trip * shape_.size) + member_)); });
    });
}

void Team::for_each(const Dim& length, bool unrolls, const std::function<void(const Dim&)>& body) {
    if (!unrolls) {
        for_trips(length, 0, own_trips(length), body);
        return;
    }
    for (std::int64_t first = 0; first < length.offset(); first += shape_.size) {
        // Spelled as `reduce` spells it, the position leads to the values that it has computed.
        const Dim position = bench_.clamp(member_ + first, length);
        bench_.if_below(member_ + first, length, [&](const Dim&) { body(position); });
    }
}

Value Team::reduce(const Dim& length, bool unrolls, Combiner combiner, DataType element,
                   const Accumulate& accumulate) {
    Value total = identity_of(bench_.code, combiner, element);
    if (!unrolls) total = reduce_in_loop(length, combiner, total, accumulate);
    for (std::int64_t first = 0; unrolls && first < length.offset(); first += shape_.size) {
        bench_.elements.scoped([&] {
            const Value more = accumulate(total, bench_.clamp(member_ + first, length));
            total = select(bench_.is_below(member_ + first, length), more, total);
        });
    }
    return combine_across(bench_, shape_, combiner, total);
}

Value Team::reduce_in_loop(const Dim& length, Combiner combiner, Value identity,
                           const Accumulate& accumulate) {
    ir::Builder& code = bench_.code;
    const auto reduce_trips = [&](const Dim& begin, const Dim& end) {
        const Value total = code.variable("total", identity.type);
        code.write(total, identity);
        for_trips(length, begin, end,
                  [&](const Dim& position) { code.write(total, accumulate(code.read(total), position)); });
        return code.read(total);
    };
    const Dim trips = own_trips(length);
    if (combiner != Combiner::add || identity.type.element != DataType::f32 ||
        provably_at_most(length, most_additions * shape_.size))
        return reduce_trips(0, trips);
    const Value carried = code.variable("carried", identity.type);
    code.write(carried, identity);
    bench_.cursor.loop("block", ceil_div(length, most_additions * shape_.size), [&](const Dim& block) {
        const Value part = reduce_trips(block * most_additions, min((block + 1) * most_additions, trips));
        code.write(carried, code.read(carried) + part);
    });
    return code.read(carried);
}

}  // namespace backplane::codegen::gpu
