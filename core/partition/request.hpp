#pragma once

#include <backplane/sdk/provider.hpp>

namespace backplane::core {

/// A device that may be given nodes.
struct Candidate {
    enum class Role : std::uint8_t {
        wanted,    ///< The caller asked for it.
        driver,    ///< Takes the control flow that the wanted ones decline, and places its regions anew.
        fallback,  ///< Takes what the wanted ones decline.
        author,    ///< Its plugin defines custom operators, and it takes those that nothing else can run.
        pinned,    ///< Takes only the nodes that are pinned to it.
    };

    std::string id;
    const CustomHardwareProvider* provider = nullptr;
    Role role = Role::wanted;
    bool on_host = false;  ///< Computes in host memory, so reaching it costs no copy.
    /// The interpreter: right for shape arithmetic, and too slow to be worth saving a copy for.
    bool is_interpreter = false;
    CompilationOptions options;
    std::string memory = {};  ///< Devices that share one have the same name for it.
    /// The user's nodes that it has failed at, each with the cause.
    std::map<Origin, std::string> failed_nodes = {};
    std::string failure = {};  ///< If set, why it gets no node at all.
};

/// How many bytes of weights a memory takes.
struct Room {
    std::uint64_t bytes;
    std::string reason;  ///< For the nodes that do not fit.
};

struct PartitionRequest {
    std::vector<Candidate> devices;  ///< In order of priority.
    bool no_fallback = false;
    std::map<std::string, std::size_t, std::less<>> pins;  ///< From a user's node to one of `devices`.
    std::map<std::string, Room> rooms;                     ///< For the memories that have a limit.
};

}  // namespace backplane::core
