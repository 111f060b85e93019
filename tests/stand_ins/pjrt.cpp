// Has XLA's CPU plugin, which STAND_IN_PJRT_LIBRARY names, pose as libtpu: it adds a topology to compile for,
// coordinates and figures of memory. With STAND_IN_PJRT=stale it loads no executable. With "halted" all work
// fails, and goes on failing until there is a new client.

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include <dlfcn.h>
#include <pjrt_c_api.h>

namespace {

constexpr std::int64_t devices = 4;

PJRT_Api real;
std::atomic<bool> has_halted = false;

bool is(std::string_view word) {
    const char* words = std::getenv("STAND_IN_PJRT");
    return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

/// The one error that is not the real library's.
PJRT_Error* halt() {
    return reinterpret_cast<PJRT_Error*>(&has_halted);
}

/// A topology is a client that the caller does not know of.
struct Topology {
    PJRT_Client* client = nullptr;
    std::vector<PJRT_DeviceDescription*> descriptions;
    std::vector<PJRT_LoadedExecutable*> compiled = {};  ///< Their executables point into them.
};

PJRT_NamedValue named(std::string_view name, PJRT_NamedValue_Type type, std::size_t size) {
    return {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
            .name = name.data(),
            .name_size = name.size(),
            .type = type,
            .value_size = size};
}

PJRT_Error* create_topology(PJRT_TopologyDescription_Create_Args* arguments) {
    if (std::string_view(arguments->topology_name, arguments->topology_name_size) != "v5e:2x2")
        return real.PJRT_TopologyDescription_Create(arguments);
    PJRT_NamedValue count = named("cpu_device_count", PJRT_NamedValue_kInt64, 1);
    count.int64_value = devices;
    PJRT_Client_Create_Args created{
        .struct_size = PJRT_Client_Create_Args_STRUCT_SIZE, .create_options = &count, .num_options = 1};
    if (PJRT_Error* error = real.PJRT_Client_Create(&created)) return error;
    PJRT_Client_Devices_Args all{.struct_size = PJRT_Client_Devices_Args_STRUCT_SIZE,
                                 .client = created.client};
    real.PJRT_Client_Devices(&all);
    auto* topology = new Topology{created.client, {}};
    for (std::size_t i = 0; i < all.num_devices; ++i) {
        PJRT_Device_GetDescription_Args one{.struct_size = PJRT_Device_GetDescription_Args_STRUCT_SIZE,
                                            .device = all.devices[i]};
        real.PJRT_Device_GetDescription(&one);
        topology->descriptions.push_back(one.device_description);
    }
    arguments->topology = reinterpret_cast<PJRT_TopologyDescription*>(topology);
    return nullptr;
}

PJRT_Error* destroy_topology(PJRT_TopologyDescription_Destroy_Args* arguments) {
    auto* topology = reinterpret_cast<Topology*>(arguments->topology);
    for (PJRT_LoadedExecutable* executable : topology->compiled) {
        PJRT_LoadedExecutable_Destroy_Args unloaded{
            .struct_size = PJRT_LoadedExecutable_Destroy_Args_STRUCT_SIZE, .executable = executable};
        real.PJRT_LoadedExecutable_Destroy(&unloaded);
    }
    PJRT_Client_Destroy_Args destroyed{.struct_size = PJRT_Client_Destroy_Args_STRUCT_SIZE,
                                       .client = topology->client};
    delete topology;
    return real.PJRT_Client_Destroy(&destroyed);
}

PJRT_Error* describe_topology(PJRT_TopologyDescription_GetDeviceDescriptions_Args* arguments) {
    const auto& topology = *reinterpret_cast<const Topology*>(arguments->topology);
    arguments->descriptions = topology.descriptions.data();
    arguments->num_descriptions = topology.descriptions.size();
    return nullptr;
}

PJRT_Error* compile(PJRT_Compile_Args* arguments) {
    auto& topology = *reinterpret_cast<Topology*>(const_cast<PJRT_TopologyDescription*>(arguments->topology));
    PJRT_Client_Compile_Args compiled{.struct_size = PJRT_Client_Compile_Args_STRUCT_SIZE,
                                      .client = topology.client,
                                      .program = arguments->program,
                                      .compile_options = arguments->compile_options,
                                      .compile_options_size = arguments->compile_options_size};
    if (PJRT_Error* error = real.PJRT_Client_Compile(&compiled)) return error;
    PJRT_LoadedExecutable_GetExecutable_Args code{
        .struct_size = PJRT_LoadedExecutable_GetExecutable_Args_STRUCT_SIZE,
        .loaded_executable = compiled.executable};
    real.PJRT_LoadedExecutable_GetExecutable(&code);
    arguments->executable = code.executable;
    topology.compiled.push_back(compiled.executable);
    return nullptr;
}

PJRT_Error* load(PJRT_Executable_DeserializeAndLoad_Args* arguments) {
    if (is("stale")) arguments->serialized_executable_size /= 2;
    return real.PJRT_Executable_DeserializeAndLoad(arguments);
}

PJRT_Error* create_client(PJRT_Client_Create_Args* arguments) {
    has_halted = false;
    return real.PJRT_Client_Create(arguments);
}

PJRT_Error* await(PJRT_Event_Await_Args* arguments) {
    if (is("halted")) has_halted = true;
    if (PJRT_Error* error = real.PJRT_Event_Await(arguments)) return error;
    return has_halted ? halt() : nullptr;
}

void give_message(PJRT_Error_Message_Args* arguments) {
    if (arguments->error != halt()) return real.PJRT_Error_Message(arguments);
    arguments->message = "the stand-in's core has halted";
    arguments->message_size = std::strlen(arguments->message);
}

PJRT_Error* give_code(PJRT_Error_GetCode_Args* arguments) {
    if (arguments->error != halt()) return real.PJRT_Error_GetCode(arguments);
    arguments->code = PJRT_Error_Code_INTERNAL;
    return nullptr;
}

void destroy_error(PJRT_Error_Destroy_Args* arguments) {
    if (arguments->error != halt()) real.PJRT_Error_Destroy(arguments);
}

PJRT_Error* name_platform(PJRT_Client_PlatformName_Args* arguments) {
    arguments->platform_name = "tpu";
    arguments->platform_name_size = std::strlen(arguments->platform_name);
    return nullptr;
}

PJRT_Error* name_kind(PJRT_DeviceDescription_Kind_Args* arguments) {
    arguments->device_kind = "TPU stand-in";
    arguments->device_kind_size = std::strlen(arguments->device_kind);
    return nullptr;
}

PJRT_Error* give_coordinates(PJRT_DeviceDescription_Attributes_Args* arguments) {
    static constexpr std::array<std::array<std::int64_t, 3>, devices> coordinates{
        {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0}}};
    thread_local PJRT_NamedValue attribute;
    PJRT_DeviceDescription_Id_Args own{.struct_size = PJRT_DeviceDescription_Id_Args_STRUCT_SIZE,
                                       .device_description = arguments->device_description};
    real.PJRT_DeviceDescription_Id(&own);
    attribute = named("coords", PJRT_NamedValue_kInt64List, 3);
    attribute.int64_array_value = coordinates.at(static_cast<std::size_t>(own.id)).data();
    arguments->attributes = &attribute;
    arguments->num_attributes = 1;
    return nullptr;
}

PJRT_Error* give_memory(PJRT_Device_MemoryStats_Args* arguments) {
    arguments->bytes_in_use = 1 << 20;
    arguments->bytes_limit = 1 << 30;
    arguments->bytes_limit_is_set = true;
    return nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const PJRT_Api* GetPjrtApi() {
    static const PJRT_Api table = [] {
        void* library = dlopen(std::getenv("STAND_IN_PJRT_LIBRARY"), RTLD_NOW);
        PJRT_Api own = real = *reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"))();
        own.PJRT_TopologyDescription_Create = create_topology;
        own.PJRT_TopologyDescription_Destroy = destroy_topology;
        own.PJRT_TopologyDescription_GetDeviceDescriptions = describe_topology;
        own.PJRT_Compile = compile;
        own.PJRT_Executable_DeserializeAndLoad = load;
        own.PJRT_Client_Create = create_client;
        own.PJRT_Event_Await = await;
        own.PJRT_Error_Message = give_message;
        own.PJRT_Error_GetCode = give_code;
        own.PJRT_Error_Destroy = destroy_error;
        own.PJRT_Client_PlatformName = name_platform;
        own.PJRT_DeviceDescription_Kind = name_kind;
        own.PJRT_DeviceDescription_Attributes = give_coordinates;
        own.PJRT_Device_MemoryStats = give_memory;
        return own;
    }();
    return &table;
}
