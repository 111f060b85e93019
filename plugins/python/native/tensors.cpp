#include <bit>

#include <nanobind/ndarray.h>

#include "bridge.hpp"

namespace backplane::python {
namespace {

using Readable = nb::ndarray<nb::ro, nb::c_contig>;
using Writable = nb::ndarray<nb::c_contig>;
using Code = nb::dlpack::dtype_code;

/// DLPack's numbers for the 8-bit floats.
constexpr std::array<std::pair<DataType, std::uint8_t>, 5> float8_codes{{{DataType::f8e4m3fn, 10},
                                                                         {DataType::f8e4m3fnuz, 11},
                                                                         {DataType::f8e5m2, 12},
                                                                         {DataType::f8e5m2fnuz, 13},
                                                                         {DataType::f8e8m0, 14}}};

nb::dlpack::dtype dlpack_type_of(const DataTypeInfo& element) {
    constexpr std::array by_kind{Code::Bool, Code::Int, Code::UInt, Code::Float};
    auto code = static_cast<std::uint8_t>(
        element.type == DataType::bf16 ? Code::Bfloat : by_kind.at(static_cast<std::size_t>(element.kind)));
    for (const auto& [type, own_code] : float8_codes) {
        if (type == element.type) code = own_code;
    }
    return {code, static_cast<std::uint8_t>(element.bits), 1};
}

DataType element_of(nb::dlpack::dtype type) {
    for (const DataTypeInfo& element : data_types) {
        if (dlpack_type_of(element) == type) return element.type;
    }
    for (const auto& float8 : float8_codes) {
        if (dlpack_type_of(info(float8.first)) == type) return float8.first;
    }
    fail(ErrorCode::unsupported, "DLPack's type ", +type.code, " of ", +type.bits, " bits is not supported");
}

DataType element_named(const std::string& name) {
    if (const std::optional<DataType> element = parse_data_type(name)) return *element;
    fail(ErrorCode::invalid_argument, "there is no element type '", name, "'");
}

Tensor wrap(const Readable& array, DataType element, const Sizes& shape, const Device* device) {
    void* data = const_cast<void*>(array.data());
    const auto owner = std::make_shared<const Readable>(array);
    if (device == nullptr)
        return Tensor::wrap(element, shape, {static_cast<std::byte*>(data), array.nbytes()}, owner);
    const std::uint64_t alignment = std::uint64_t{1}
                                    << std::countr_zero(reinterpret_cast<std::uintptr_t>(data) | 256U);
    const auto index = static_cast<std::uint32_t>(array.device_id());
    return Tensor::wrap(*device, element, shape,
                        {data, 0, array.nbytes(), alignment, index, BP_MEMORY_DEVICE}, owner);
}

Tensor borrow(const Readable& array, const Device* device) {
    return wrap(array, element_of(array.dtype()), {array.shape_ptr(), array.shape_ptr() + array.ndim()},
                device);
}

/// Weights that were mapped from a file may lie at any address.
Tensor borrow_to_read(const Readable& array, const Device* device) {
    if (device != nullptr || reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0)
        return borrow(array, device);
    Tensor aligned =
        Tensor::allocate(element_of(array.dtype()), {array.shape_ptr(), array.shape_ptr() + array.ndim()});
    std::memcpy(aligned.bytes().data(), array.data(), array.nbytes());
    return aligned;
}

/// The result holds the tensor.
template <typename Framework>
nb::ndarray<Framework> view_of(nb::pointer_and_handle<Tensor> tensor, const std::vector<std::size_t>& shape,
                               DataType element, int device_type) {
    const bp_buffer buffer = tensor.p->buffer();
    return {static_cast<std::byte*>(buffer.handle) + buffer.offset,
            shape.size(),
            shape.data(),
            tensor.h,
            nullptr,
            dlpack_type_of(info(element)),
            device_type,
            device_type == nb::device::cpu::value ? 0 : static_cast<int>(buffer.device)};
}

}  // namespace

void add_tensors(nb::module_& module) {
    using nb::arg;
    using Self = nb::pointer_and_handle<Tensor>;
    nb::class_<Tensor>(module, "Tensor")
        .def_static("borrow", borrow_to_read, arg(), arg().none())
        .def_static(
            "borrow_to_write",
            [](const Writable& array, const Device* device) { return borrow(Readable(array), device); },
            arg().noconvert(), arg().none())
        .def_static("borrow_bytes",
                    [](const Readable& bytes, const std::string& element, const Sizes& shape) {
                        return wrap(bytes, element_named(element), shape, nullptr);
                    })
        .def_static(
            "allocate",
            [](const Device& device, const std::string& element, const Sizes& shape) {
                return Tensor::allocate(device, element_named(element), shape);
            },
            Unlocked())
        .def("element", [](const Tensor& tensor) { return to_python(info(tensor.element()).name); })
        .def("shape", &Tensor::shape)
        .def("to", &Tensor::to, Unlocked())
        .def("to_host", &Tensor::to_host, Unlocked())
        .def("bytes",
             [](Self tensor) {
                 return view_of<nb::numpy>(tensor, {tensor.p->bytes().size()}, DataType::u8,
                                           nb::device::cpu::value);
             })
        .def("dlpack", [](Self tensor, int device_type) {
            const Sizes shape = tensor.p->shape();
            return view_of<nb::array_api>(tensor, {shape.begin(), shape.end()}, tensor.p->element(),
                                          device_type);
        });
}

}  // namespace backplane::python
