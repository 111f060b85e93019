#pragma once

#include <atomic>

#include <backplane/log_level.hpp>
#include <backplane/sdk/operator_library.hpp>

#include "isolation/wire.hpp"

// What a host and its kernel server agree on.
//
// The server starts with a socket and the shared heap. Over the socket, the host announces the address of
// each new mailbox, and the server sends log messages: a byte for the level, then text. Calls go through the
// mailboxes. A request is the call's name, the number of threads that it may use, and its arguments.
// Addresses in the heap are always the host's.

namespace backplane::core::isolation {

inline constexpr int socket_descriptor = 3;
inline constexpr int heap_descriptor = 4;
inline constexpr std::size_t longest_log_message = std::size_t{32} << 10U;

using Address = std::uint64_t;

inline Address address_of(const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

[[noreturn]] inline void reject_foreign_memory() {
    fail(ErrorCode::invalid_argument, "an isolated device can only use memory that was allocated on it");
}

/// The first bytes of the heap.
struct HeapHeader {
    Address address = 0;
    LogLevel log_level = LogLevel::off;
    std::atomic<std::uint32_t> messages_logged = 0;
    /// A host that ignores SIGCHLD has no other way to learn it.
    std::atomic<std::int32_t> fatal_signal = 0;
};

/// Comes before the bytes of a weight in the heap. The host counts up as it lends them, and the server down.
struct alignas(256) WeightHeader {
    std::atomic<std::uint32_t> loans = 0;
};

/// A flat graph whose weights are in the heap, each with its header.
struct SharedGraph {
    Bytes flat;
    std::vector<Address> weights;
    std::vector<std::uint64_t> weight_sizes;
};

/// A flat graph with copies of its weights.
struct WholeGraph {
    Bytes flat;
    std::vector<Bytes> weights;
};

WholeGraph to_message(const Graph& graph);
Graph from_message(WholeGraph message);

/// The server's name for a kernel, state, stream or event. 0 stands for none.
using Id = std::uint64_t;

struct Identity {
    std::string name;
    std::string version;
};

struct PreparedState {
    Id id = 0;
    std::uint64_t scratch_bytes = 0;
};

void describe_fields(RecordOf<SharedGraph> auto& graph, auto& field) {
    field("flat", graph.flat);
    field("weights", graph.weights);
    field("weight_sizes", graph.weight_sizes);
}

void describe_fields(RecordOf<WholeGraph> auto& graph, auto& field) {
    field("flat", graph.flat);
    field("weights", graph.weights);
}

void describe_fields(RecordOf<Identity> auto& identity, auto& field) {
    field("name", identity.name);
    field("version", identity.version);
}

void describe_fields(RecordOf<PreparedState> auto& state, auto& field) {
    field("id", state.id);
    field("scratch_bytes", state.scratch_bytes);
}

enum class Pace : std::uint8_t {
    brief,      ///< Has the short hang limit.
    slow,       ///< Has the long one.
    compiling,  ///< Slow, and touches none of the caller's buffers, so a caller who cancels need not wait.
};

/// `Signature` gives the types of the result and the arguments.
template <typename Signature>
struct Call {
    std::string_view name;
    Pace pace = Pace::slow;
};

/// Each stands for the method of the SDK that has its name.
namespace calls {

using std::string;
using std::uint32_t;
using std::uint64_t;
using std::vector;
using Buffers = vector<DeviceBuffer>;
using Symbols = vector<std::int64_t>;

/// Takes the host's version and the plugin's library.
inline constexpr Call<Identity(string, string)> load{"load", Pace::brief};
/// The server exits once it has answered.
inline constexpr Call<void()> quit{"quit", Pace::brief};
inline constexpr Call<void(Id)> destroy{"destroy"};

inline constexpr Call<vector<HardwareDevice>()> discover_devices{"discover_devices", Pace::brief};
inline constexpr Call<HardwareDevice(uint32_t)> device_details{"device_details", Pace::brief};
inline constexpr Call<bool(uint32_t)> device_is_available{"device_is_available", Pace::brief};
inline constexpr Call<Telemetry(uint32_t)> telemetry{"telemetry", Pace::brief};
inline constexpr Call<vector<Lookup>()> diagnose{"diagnose", Pace::brief};
inline constexpr Call<OperatorList()> list_operators{"list_operators", Pace::brief};
inline constexpr Call<WholeGraph(WholeGraph, std::int64_t)> define_operator{"define_operator"};
/// A server has one provider at most.
inline constexpr Call<void(uint32_t)> create_provider{"create_provider"};
inline constexpr Call<void(string)> create_compiler{"create_compiler"};

inline constexpr Call<string()> name{"name"};
inline constexpr Call<HardwareCapability()> capability{"capability"};
inline constexpr Call<bool()> is_available{"is_available"};
inline constexpr Call<void()> initialize{"initialize"};
inline constexpr Call<void()> shutdown{"shutdown"};
inline constexpr Call<vector<Support>(SharedGraph, CompilationOptions)> supports{"supports"};
inline constexpr Call<GroupSupport(SharedGraph, CompilationOptions)> supports_group{"supports_group"};
inline constexpr Call<vector<string>(SharedGraph, CompilationOptions)> open_symbols{"open_symbols"};
inline constexpr Call<Id(SharedGraph, CompilationOptions)> compile{"compile", Pace::compiling};
inline constexpr Call<Id(SharedGraph, CompilationOptions, Bytes)> deserialize{"deserialize", Pace::compiling};
inline constexpr Call<ProviderStats()> statistics{"statistics"};
inline constexpr Call<void()> reset_statistics{"reset_statistics"};
inline constexpr Call<Settings()> settings{"settings"};
inline constexpr Call<void(string, string)> set_setting{"set_setting"};

/// Whether the device can work on buffers in the heap. If not, it allocates its own.
inline constexpr Call<bool()> works_in_heap{"space"};
inline constexpr Call<DeviceBuffer(uint64_t, uint64_t)> allocate{"allocate"};
inline constexpr Call<void(DeviceBuffer)> free{"free"};
/// The last argument of a copy is a stream.
inline constexpr Call<void(Address, uint64_t, DeviceBuffer, Id)> copy_to_device{"copy_to_device"};
inline constexpr Call<void(DeviceBuffer, Address, Id)> copy_from_device{"copy_from_device"};
inline constexpr Call<void(DeviceBuffer, DeviceBuffer, Id)> copy_between{"copy_between"};
inline constexpr Call<bool(DeviceBuffer, DeviceBuffer)> are_compatible{"are_compatible"};
inline constexpr Call<void()> synchronize_device{"synchronize_device"};
inline constexpr Call<MemoryInfo()> memory_info{"memory_info"};

/// Takes the kernel, symbols, inputs, outputs, scratch, state and stream. Gives the outputs, if the kernel
/// allocates them.
inline constexpr Call<Buffers(Id, Symbols, Buffers, Buffers, DeviceBuffer, Id, Id)> execute{"execute"};
inline constexpr Call<PreparedState(Id, Symbols)> prepare{"prepare", Pace::compiling};
inline constexpr Call<void(Id, Symbols)> warm_up{"warm_up", Pace::compiling};
inline constexpr Call<std::optional<uint64_t>(Id)> memory_use{"memory_use"};
inline constexpr Call<KernelInfo(Id)> kernel_info{"kernel_info"};
inline constexpr Call<std::optional<KernelStats>(Id)> kernel_statistics{"kernel_statistics"};
inline constexpr Call<Bytes(Id)> serialize{"serialize"};
inline constexpr Call<ExportedFiles(Id)> export_files{"export_files"};

inline constexpr Call<Id()> create_stream{"create_stream"};
inline constexpr Call<Id(Id)> record{"record"};
inline constexpr Call<void(Id, Id)> wait_for{"wait_for"};
inline constexpr Call<void(Id)> synchronize{"synchronize"};
inline constexpr Call<bool(Id)> is_done{"is_done"};
inline constexpr Call<void(Id)> wait{"wait"};

inline constexpr Call<bool()> has_profiler{"has_profiler"};
inline constexpr Call<void(string)> start_profile{"start_profile"};
inline constexpr Call<void(string)> stop_profile{"stop_profile"};
inline constexpr Call<ProfileSummary(string)> profile_summary{"profile_summary"};
inline constexpr Call<void()> reset_profiles{"reset_profiles"};
inline constexpr Call<Timeline(string)> profile_timeline{"profile_timeline"};
inline constexpr Call<void(string)> forget_profile{"forget_profile"};

}  // namespace calls
}  // namespace backplane::core::isolation
