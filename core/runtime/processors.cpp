#include "runtime/processors.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

#include <sched.h>

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

/// The quota of one group. Version 2 writes "max" where there is none, and version 1 writes -1.
std::optional<std::size_t> limit_in(const fs::path& group) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
        std::ifstream(group / "cpu.cfs_quota_us") >> quota;
        std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) return std::nullopt;
    return ((quota - 1) / period) + 1;
}

std::size_t processors_in_affinity_mask() {
#ifdef __linux__
    std::array<cpu_set_t, 8> mask{};  // One set holds only 1,024 processors.
    if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0) return CPU_COUNT_S(sizeof(mask), mask.data());
#endif
    return std::thread::hardware_concurrency();
}

}  // namespace

std::optional<std::size_t> cgroup_processor_limit(const fs::path& root) {
    std::optional<std::size_t> tightest;
    const auto consider = [&](const fs::path& group) {
        if (const auto limit = limit_in(group)) tightest = std::min(*limit, tightest.value_or(*limit));
    };
    std::ifstream memberships(root / "proc/self/cgroup");
    std::string hierarchy;
    std::string controllers;
    std::string path;
    while (std::getline(memberships, hierarchy, ':') && std::getline(memberships, controllers, ':') &&
           std::getline(memberships, path)) {
        const bool is_unified = controllers.empty();
        if (!is_unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
        // A container may see its own group at the mount point, and the rest of the path not at all.
        for (const std::string& mount : {controllers, std::string(is_unified ? "unified" : "cpu")}) {
            fs::path group = root / "sys/fs/cgroup" / mount;
            consider(group);
            for (const fs::path& part : fs::path(path).relative_path()) consider(group /= part);
        }
    }
    return tightest;
}

std::size_t usable_processors(const fs::path& root) {
    const std::size_t allowed = std::max<std::size_t>(processors_in_affinity_mask(), 1);
    return std::min(allowed, cgroup_processor_limit(root).value_or(allowed));
}

}  // namespace backplane::core
