#include "codegen/gpu/cleanup.hpp"

#include <map>
#include <set>

namespace backplane::codegen::gpu {
namespace {

using ir::Id;
using ir::Instruction;
using ir::Opcode;

std::set<Id> stored_to(const ir::Function& function) {
    std::set<Id> buffers;
    for (const Instruction& instruction : function.code) {
        if (instruction.opcode == Opcode::store) buffers.insert(instruction.operands[0]);
    }
    return buffers;
}

bool only_computes(Opcode opcode) {
    constexpr std::array pure{Opcode::constant, Opcode::compute, Opcode::compare,  Opcode::multiply_add,
                              Opcode::call,     Opcode::thread,  Opcode::workgroup};
    return std::ranges::count(pure, opcode) != 0;
}

/// The operand that an instruction passes on unchanged because a condition is a constant.
std::optional<Id> shortcut_of(const Instruction& instruction, const std::vector<Instruction>& code) {
    if (instruction.opcode != Opcode::compute) return std::nullopt;
    const Instruction& first = code[instruction.operands[0]];
    if (first.opcode != Opcode::constant || first.type.element != DataType::boolean) return std::nullopt;
    if (instruction.op == Op::select) return instruction.operands[first.immediate != 0 ? 1 : 2];
    if (instruction.op == Op::bit_and) return instruction.operands[first.immediate != 0 ? 1 : 0];
    return std::nullopt;
}

/// Points every use at the first instruction in scope that gives the same value.
void share_values(ir::Function& function) {
    using Key = std::tuple<Opcode, DataType, std::vector<Id>, Op, Comparison, std::uint64_t>;
    std::vector<Instruction>& code = function.code;
    const std::set<Id> changing = stored_to(function);
    std::vector<std::map<Key, Id>> scopes(1);
    std::vector<Id> first_of(code.size());
    for (Id id = 0; id < code.size(); ++id) {
        Instruction& instruction = code[id];
        const Opcode opcode = instruction.opcode;
        for (Id& operand : instruction.operands) operand = operand == ir::none ? operand : first_of[operand];
        first_of[id] = shortcut_of(instruction, code).value_or(id);
        if (opcode == Opcode::otherwise || opcode == Opcode::end) scopes.pop_back();
        if (opcode == Opcode::otherwise || opcode == Opcode::loop || opcode == Opcode::branch)
            scopes.emplace_back();
        const bool loads_input = opcode == Opcode::load &&
                                 code[instruction.operands[0]].opcode == Opcode::buffer &&
                                 !changing.contains(instruction.operands[0]);
        if (first_of[id] != id || (!only_computes(opcode) && !loads_input)) continue;
        const Key key{opcode,         instruction.type.element, instruction.operands,
                      instruction.op, instruction.comparison,   instruction.immediate};
        const auto scope =
            std::ranges::find_if(scopes, [&](const auto& known) { return known.contains(key); });
        first_of[id] = (scope != scopes.end() ? *scope : scopes.back()).emplace(key, id).first->second;
    }
}

ir::Function without_unused(ir::Function function) {
    std::vector<bool> is_used(function.code.size(), false);
    for (std::size_t id = function.code.size(); id-- > 0;) {
        const Instruction& instruction = function.code[id];
        if (!only_computes(instruction.opcode) && instruction.opcode != Opcode::load &&
            instruction.opcode != Opcode::read)
            is_used[id] = true;
        for (const Id operand : instruction.operands) {
            if (is_used[id] && operand != ir::none) is_used[operand] = true;
        }
    }
    ir::Function kept{{}, std::move(function.name), std::move(function.helpers)};
    std::vector<Id> renumbered(function.code.size(), ir::none);
    for (std::size_t id = 0; id < function.code.size(); ++id) {
        if (!is_used[id]) continue;
        renumbered[id] = static_cast<Id>(kept.code.size());
        for (Id& operand : kept.code.emplace_back(std::move(function.code[id])).operands)
            operand = operand == ir::none ? operand : renumbered[operand];
    }
    return kept;
}

}  // namespace

ir::Function clean_up(ir::Function function) {
    for (ir::Function& helper : function.helpers) helper = clean_up(std::move(helper));
    share_values(function);
    return without_unused(std::move(function));
}

std::vector<bool> find_written_buffers(const ir::Function& function) {
    const std::set<Id> written = stored_to(function);
    std::vector<bool> is_written;
    for (Id id = 0; id < function.code.size(); ++id) {
        if (function.code[id].opcode == Opcode::buffer) is_written.push_back(written.contains(id));
    }
    return is_written;
}

bool uses_subgroups(const ir::Function& function) {
    return std::ranges::any_of(function.code, [](const Instruction& instruction) {
        return instruction.opcode == Opcode::shuffle_xor || instruction.opcode == Opcode::fragment;
    });
}

}  // namespace backplane::codegen::gpu
