#include "tpu/client.hpp"

#include <cstdlib>

#include <backplane/boundary.hpp>

#include "tpu/options.hpp"

namespace backplane::tpu {
namespace {

PJRT_Buffer_Type buffer_type_for(DataType element) {
    static const std::map<DataType, PJRT_Buffer_Type> types{
        {DataType::boolean, PJRT_Buffer_Type_PRED}, {DataType::i8, PJRT_Buffer_Type_S8},
        {DataType::i16, PJRT_Buffer_Type_S16},      {DataType::i32, PJRT_Buffer_Type_S32},
        {DataType::i64, PJRT_Buffer_Type_S64},      {DataType::u8, PJRT_Buffer_Type_U8},
        {DataType::u16, PJRT_Buffer_Type_U16},      {DataType::u32, PJRT_Buffer_Type_U32},
        {DataType::u64, PJRT_Buffer_Type_U64},      {DataType::f16, PJRT_Buffer_Type_F16},
        {DataType::bf16, PJRT_Buffer_Type_BF16},    {DataType::f32, PJRT_Buffer_Type_F32},
        {DataType::f64, PJRT_Buffer_Type_F64}};
    return types.at(element);
}

Owned<PJRT_Client> create_client(const Api& api) {
    constexpr const char* variable = "BACKPLANE_PJRT_OPTIONS";
    const char* given = secure_getenv(variable);
    const std::vector<Pair> pairs = pairs_in(variable, given != nullptr ? given : "");
    std::vector<PJRT_NamedValue> options;
    for (const auto& [name, text] : pairs) {
        PJRT_NamedValue& option =
            options.emplace_back(PJRT_NamedValue{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                                 .name = name.data(),
                                                 .name_size = name.size(),
                                                 .value_size = 1});
        if (const std::optional<std::int64_t> integer = as_integer(text)) {
            option.type = PJRT_NamedValue_kInt64;
            option.int64_value = *integer;
        } else if (const std::optional<bool> flag = as_flag(text)) {
            option.type = PJRT_NamedValue_kBool;
            option.bool_value = *flag;
        } else {
            option.type = PJRT_NamedValue_kString;
            option.string_value = text.data();
            option.value_size = text.size();
        }
    }
    return api.own(
        BACKPLANE_PJRT(api, Client_Create, .create_options = options.data(), .num_options = options.size())
            .client);
}

}  // namespace

std::shared_ptr<Client> Client::open(const Api& api) {
    static std::mutex mutex;
    static auto& clients = *new std::map<const Api*, std::weak_ptr<Client>>;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Client> client = clients[&api].lock();
    if (!client || client->is_lost()) clients[&api] = client = std::make_shared<Client>(api);
    return client;
}

Client::Client(const Api& its_api) : api(its_api), client_(create_client(api)) {
    const auto found = BACKPLANE_PJRT(api, Client_AddressableDevices, .client = get());
    devices_ = {found.addressable_devices, found.num_addressable_devices};
}

PJRT_DeviceDescription* Client::description_of(PJRT_Device* device) const {
    return BACKPLANE_PJRT(api, Device_GetDescription, .device = device).device_description;
}

MemoryInfo Client::memory_of(PJRT_Device* device) const {
    MemoryInfo info;
    const auto stats =
        if_supported([&] { return BACKPLANE_PJRT(api, Device_MemoryStats, .device = device); });
    if (!stats) return info;
    info.allocated_bytes = stats->bytes_in_use;
    if (stats->peak_bytes_in_use_is_set) info.peak_allocated_bytes = stats->peak_bytes_in_use;
    if (stats->bytes_limit_is_set) {
        info.total_bytes = stats->bytes_limit;
        info.free_bytes = std::max<std::int64_t>(stats->bytes_limit - stats->bytes_in_use, 0);
    }
    return info;
}

void Client::download(const Array& array, std::span<std::byte> to) const {
    Integers order = stablehlo::counting(array.type.shape.size());
    std::ranges::reverse(order);
    PJRT_Buffer_MemoryLayout layout{.struct_size = PJRT_Buffer_MemoryLayout_STRUCT_SIZE,
                                    .type = PJRT_Buffer_MemoryLayout_Type_Tiled};
    layout.tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                    .minor_to_major = order.data(),
                    .minor_to_major_size = order.size()};
    api.wait(api.own(BACKPLANE_PJRT(api, Buffer_ToHostBuffer, .src = array.buffer.get(),
                                    .host_layout = &layout, .dst = to.data(), .dst_size = to.size())
                         .event));
}

Uploads::~Uploads() {
    while (!pending_.empty()) guarded(nullptr, [&] { wait_until(0); });
}

std::shared_ptr<Array> Uploads::start(const std::byte* bytes, const Type& type, PJRT_Device* device,
                                      std::shared_ptr<const void> owner) {
    wait_until(depth_ - 1);
    const Api& api = client_.api;
    // Once the upload has started, nothing may fail before it is sure to be waited for.
    Owned<PJRT_Event>& done = pending_.emplace_back(nullptr, std::move(owner)).first;
    const auto started = BACKPLANE_PJRT(
        api, Client_BufferFromHostBuffer, .client = client_.get(), .data = bytes,
        .type = buffer_type_for(type.element), .dims = type.shape.data(), .num_dims = type.shape.size(),
        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes, .device = device);
    done = api.own(started.done_with_host_buffer);
    return std::make_shared<Array>(api.own(started.buffer), type, device);
}

void Uploads::wait_until(std::size_t most_left) {
    while (pending_.size() > most_left) {
        const auto oldest = std::move(pending_.front());
        pending_.pop_front();
        client_.api.wait(oldest.first);
    }
}

}  // namespace backplane::tpu
