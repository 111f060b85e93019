#include "api/handles.hpp"
#include "api/stored_tensors.hpp"
#include "support/limits.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

DataType element_of(const bp_tensor_type* type) {
    return static_cast<DataType>(required(type, "type").element);
}

Integers shape_of(const bp_tensor_type* type) {
    const bp_tensor_type& given = required(type, "type");
    expect_few_axes(given.rank);
    const auto sizes = required_array(given.shape, given.rank, "shape");
    return {sizes.begin(), sizes.end()};
}

SharedTensor share(UserTensor tensor) {
    return std::make_shared<const UserTensor>(std::move(tensor));
}

}  // namespace

bp_code bp_tensor_allocate(const bp_device* device, const bp_tensor_type* type, bp_tensor** tensor,
                           const bp_sink* error) {
    return give_handle(tensor, error, [&] {
        return share(allocate_tensor(device != nullptr ? device_of(device) : nullptr, element_of(type),
                                     shape_of(type)));
    });
}

bp_code bp_tensor_wrap(const bp_tensor_type* type, void* data, size_t size, bp_loan loan, bp_tensor** tensor,
                       const bp_sink* error) {
    Loan lent(loan);
    return give_handle(tensor, error, [&] {
        return share(
            wrap_tensor(nullptr, element_of(type), shape_of(type), host_buffer(data, size), lent.share()));
    });
}

bp_code bp_tensor_wrap_buffer(const bp_device* device, const bp_tensor_type* type, const bp_buffer* buffer,
                              bp_loan loan, bp_tensor** tensor, const bp_sink* error) {
    Loan lent(loan);
    return give_handle(tensor, error, [&] {
        return share(wrap_tensor(device_of(device), element_of(type), shape_of(type),
                                 required(buffer, "buffer"), lent.share()));
    });
}

bp_code bp_tensor_import(const bp_device* device, const bp_tensor_type* type, void* data, size_t size,
                         bp_loan loan, bp_tensor** tensor, const bp_sink* error) {
    Loan lent(loan);
    return give_handle(tensor, error, [&] {
        return share(import_tensor(device_of(device), element_of(type), shape_of(type),
                                   {static_cast<std::byte*>(data), size}, lent.share()));
    });
}

bp_code bp_tensor_load(const char* path, bp_tensor** tensor, const bp_sink* error) {
    return give_handle(tensor, error,
                       [&] { return from_stored(read_tensor_file(required_text(path, "path"))); });
}

bp_code bp_tensor_save(const bp_tensor* tensor, const char* path, const char* name, const bp_sink* error) {
    return guarded(error, [&] {
        write_tensor_file(required_text(path, "path"), {optional_text(name), to_stored(tensor_of(tensor))});
    });
}

void bp_tensor_release(bp_tensor* tensor) {
    release_handle(tensor);
}

bp_code bp_tensor_get_type(const bp_tensor* tensor, bp_tensor_type* type, const bp_sink* error) {
    return guarded(error, [&] {
        const UserTensor& given = *tensor_of(tensor);
        required(type, "type") = {static_cast<bp_data_type>(given.element), given.shape.size(),
                                  given.shape.data()};
    });
}

bp_code bp_tensor_get_name(const bp_tensor* tensor, const char** name, const bp_sink* error) {
    return guarded(error, [&] { required(name, "name") = tensor_of(tensor)->name.c_str(); });
}

bp_code bp_tensor_get_buffer(const bp_tensor* tensor, bp_buffer* buffer, const bp_sink* error) {
    return guarded(error, [&] { required(buffer, "buffer") = tensor_of(tensor)->buffer; });
}

bp_code bp_tensor_copy(const bp_tensor* from, bp_tensor* to, const bp_sink* error) {
    return guarded(error, [&] { copy_tensor(*tensor_of(from, "from"), *tensor_of(to, "to")); });
}
