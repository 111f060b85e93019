#include "cpu/processor.hpp"

#include <fstream>
#include <sstream>

#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <backplane/graph/tensor_type.hpp>

#include "cpu_runtime/llvm_guard.hpp"

namespace backplane::cpu {
namespace {

using codegen::ir::ByteSigns;

struct Candidate {
    std::string_view name;
    std::vector<std::string_view> needs;
    int vector_bytes;
    int vector_registers;
    std::string_view llvm_cpu;
    codegen::ir::Abilities abilities = {};
    std::optional<ByteSigns> byte_products = {};
};

std::vector<Candidate> candidates() {
#if defined(__x86_64__)
    return {{"avx512",
             {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
             64,
             32,
             "x86-64-v4",
             {true, true, true},
             ByteSigns::unsigned_by_small},
            {"avx2",
             {"avx2", "fma", "bmi", "bmi2", "f16c", "lzcnt", "movbe"},
             32,
             16,
             "x86-64-v3",
             {true, true, true},
             ByteSigns::unsigned_by_small},
            {"sse2", {}, 16, 16, "x86-64", {.multiplies_pairs = true}}};
#elif defined(__aarch64__)
    return {{"neon", {}, 16, 32, "generic", {.converts_halves = true}}};
#else
    return {{"generic", {}, 16, 16, "generic"}};
#endif
}

std::string architecture() {
    return llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str();
}

/// Linux kills a process that uses AMX's registers without having asked for them.
bool request_matrix_registers() {
#if defined(__x86_64__)
    constexpr long request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack.
    constexpr long tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
    return false;
#endif
}

llvm::StringMap<bool> usable_features() {
    llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
#if defined(__aarch64__)
    // LLVM does not look for it on Linux.
    features["dotprod"] = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
    if (features.lookup("amx-tile") && !request_matrix_registers()) {
        for (auto& feature : features)
            feature.second = feature.second && !feature.first().starts_with("amx-");
    }
    return features;
}

const llvm::StringMap<bool>& host_features() {
    static const llvm::StringMap<bool> features = usable_features();
    return features;
}

constexpr std::array<std::pair<const char*, const char*>, 2> llvm_options{{
    // Strength reduction takes two fifths of the time to compile, and makes nothing faster.
    {"disable-lsr", "true"},
    // The scheduler hoists the loads of a register tile, and then spills them.
    {"enable-misched", "false"},
}};

void start_back_end() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    // This copy of LLVM is ours alone.
    for (const auto& [name, value] : llvm_options) {
        if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
            option->addOccurrence(0, name, value);
    }
}

InstructionSet instruction_set_of(const Candidate& candidate) {
    static cpu_runtime::LlvmStart back_end;
    back_end.once(start_back_end);
    InstructionSet set{std::string(candidate.name),
                       {.vector_bytes = candidate.vector_bytes,
                        .vector_registers = candidate.vector_registers,
                        .abilities = candidate.abilities,
                        .byte_products = candidate.byte_products},
                       llvm::sys::getProcessTriple(),
                       std::string(candidate.llvm_cpu),
                       {},
                       {architecture()}};
    set.needs.insert(set.needs.end(), candidate.needs.begin(), candidate.needs.end());
    return set;
}

std::vector<InstructionSet> detect_instruction_sets() {
    std::vector<InstructionSet> sets;
    for (const Candidate& candidate : candidates()) {
        if (!std::ranges::all_of(candidate.needs,
                                 [](std::string_view need) { return host_features().lookup(need); }))
            continue;
        InstructionSet& set = sets.emplace_back(instruction_set_of(candidate));
        if (const long cache = sysconf(_SC_LEVEL2_CACHE_SIZE); cache > 0)
            set.machine.private_cache_bytes = cache;
    }
    // The best one is tuned for this very processor, and uses whatever else it has.
    InstructionSet& best = sets.front();
    if (const llvm::StringRef name = llvm::sys::getHostCPUName(); name != "generic") best.llvm_cpu = name;
    const bool has_vnni = host_features().lookup(best.name == "avx512" ? "avx512vnni" : "avxvnni");
    if (has_vnni) best.machine.byte_products = ByteSigns::unsigned_by_signed;
    if (host_features().lookup("dotprod")) best.machine.byte_products = ByteSigns::signed_by_signed;
    best.machine.abilities.multiplies_quads = best.machine.byte_products.has_value();
    best.machine.has_matrix_unit = has_vnni && best.name == "avx512" && host_features().lookup("amx-int8") &&
                                   host_features().lookup("amx-bf16");
    best.needs.resize(1);
    for (const auto& feature : host_features()) {
        best.llvm_features += concatenate(best.llvm_features.empty() ? "" : ",", feature.second ? '+' : '-',
                                          feature.first().str());
        if (feature.second) best.needs.push_back(feature.first().str());
    }
    return sets;
}

/// The text after "KEY:" on the first such line of a file in /proc, or nothing.
std::string proc_field(const char* file, std::string_view key) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        const std::size_t colon = line.find(':');
        if (colon == std::string::npos ||
            llvm::StringRef(line).take_front(colon).trim() != llvm::StringRef(key))
            continue;
        return llvm::StringRef(line).drop_front(colon + 1).trim().str();
    }
    return {};
}

std::optional<std::uint64_t> memory_figure(std::string_view key) {
    std::uint64_t kibibytes = 0;
    if (std::istringstream text(proc_field("/proc/meminfo", key)); text >> kibibytes) return kibibytes * 1024;
    return std::nullopt;
}

std::string vendor_name() {
    std::string id = proc_field("/proc/cpuinfo", "vendor_id");
    if (id == "GenuineIntel") return "Intel";
    return id == "AuthenticAMD" ? "AMD" : id;
}

}  // namespace

const std::vector<InstructionSet>& host_instruction_sets() {
    static const std::vector<InstructionSet> sets = detect_instruction_sets();
    return sets;
}

const InstructionSet& find_instruction_set(std::string_view name) {
    std::string known;
    for (const InstructionSet& set : host_instruction_sets()) {
        if (set.name == name) return set;
        known += concatenate(known.empty() ? "" : ", ", set.name);
    }
    fail(ErrorCode::invalid_argument, "option 'isa' is '", name, "', but this processor runs only ", known);
}

InstructionSet portable_instruction_set(std::string_view name) {
    std::vector<std::string_view> known;
    for (const Candidate& candidate : candidates()) {
        if (candidate.name == name) return instruction_set_of(candidate);
        known.push_back(candidate.name);
    }
    fail(ErrorCode::invalid_argument, "there is no architecture '", name, "'. On ", architecture(),
         " there are ", list_text(known));
}

void expect_processor_has(std::span<const std::string> needs) {
    std::vector<std::string> missing;
    std::ranges::copy_if(needs, std::back_inserter(missing), [](const std::string& need) {
        return need != architecture() && !host_features().lookup(need);
    });
    if (!missing.empty()) fail(ErrorCode::unavailable, "this processor lacks ", list_text(missing));
}

HardwareDevice describe_processor() {
    HardwareDevice device;
    device.type = DeviceType::cpu;
    device.integrated = true;
    device.vendor = vendor_name();
    device.name = proc_field("/proc/cpuinfo", "model name");
    if (device.name.empty()) device.name = llvm::sys::getHostCPUName();
    device.driver_version = "LLVM " LLVM_VERSION_STRING;
    device.free_memory_bytes = memory_figure("MemAvailable");

    HardwareCapability& capability = device.capability;
    capability.vendor = device.vendor;
    capability.model = device.name;
    capability.architecture = concatenate(architecture(), ' ', llvm::sys::getHostCPUName().str());
    capability.memory_bytes = memory_figure("MemTotal");
    for (const InstructionSet& set : host_instruction_sets()) capability.features.push_back(set.name);
    return device;
}

}  // namespace backplane::cpu
