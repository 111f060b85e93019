#pragma once

#include <span>

#include <backplane/api/runtime.hpp>

namespace backplane {

using Sizes = std::vector<std::int64_t>;

/// Dense, row-major elements on the host or on a device. Copies share the elements.
class Tensor {
public:
    /// Takes over a handle.
    explicit Tensor(bp_tensor* handle) : handle_(handle, bp_tensor_release) {}
    [[nodiscard]] bp_tensor* get() const { return handle_.get(); }

    /// Uninitialised host memory.
    static Tensor allocate(DataType element, const Sizes& shape) {
        return allocate_on(nullptr, element, shape);
    }
    static Tensor allocate(const Device& device, DataType element, const Sizes& shape) {
        return allocate_on(device.get(), element, shape);
    }

    /// Uses the caller's memory, which must outlive the tensor unless `owner` keeps it alive.
    static Tensor wrap(DataType element, const Sizes& shape, std::span<std::byte> bytes,
                       std::shared_ptr<const void> owner = {}) {
        const bp_tensor_type type = type_of(element, shape);
        return Tensor(detail::receive<bp_tensor*>(bp_tensor_wrap, &type, bytes.data(), bytes.size(),
                                                  detail::loan_from(std::move(owner))));
    }
    template <typename T>
    static Tensor wrap(const Sizes& shape, std::span<T> elements, std::shared_ptr<const void> owner = {}) {
        return wrap(data_type_of<T>(), shape, std::as_writable_bytes(elements), std::move(owner));
    }
    static Tensor wrap(const Device& device, DataType element, const Sizes& shape, const bp_buffer& buffer,
                       std::shared_ptr<const void> owner = {}) {
        const bp_tensor_type type = type_of(element, shape);
        return Tensor(detail::receive<bp_tensor*>(bp_tensor_wrap_buffer, device.get(), &type, &buffer,
                                                  detail::loan_from(std::move(owner))));
    }

    /// Lets the device's kernels use the caller's memory in place. Throws `unsupported` if they cannot.
    static Tensor import_to(const Device& device, DataType element, const Sizes& shape,
                            std::span<std::byte> bytes, std::shared_ptr<const void> owner = {}) {
        const bp_tensor_type type = type_of(element, shape);
        return Tensor(detail::receive<bp_tensor*>(bp_tensor_import, device.get(), &type, bytes.data(),
                                                  bytes.size(), detail::loan_from(std::move(owner))));
    }
    template <typename T>
    static Tensor import_to(const Device& device, const Sizes& shape, std::span<T> elements,
                            std::shared_ptr<const void> owner = {}) {
        return import_to(device, data_type_of<T>(), shape, std::as_writable_bytes(elements),
                         std::move(owner));
    }

    /// A host tensor that owns `elements`.
    template <typename T>
    static Tensor of(const Sizes& shape, std::vector<T> elements) {
        const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
        return wrap(shape, std::span(*owner), owner);
    }

    /// Reads a .npy file, a .npz file of one array, or an ONNX .pb file.
    static Tensor load(const std::filesystem::path& file) {
        return Tensor(detail::receive<bp_tensor*>(bp_tensor_load, file.c_str()));
    }
    /// Writes the format that the extension names. Only .pb keeps the name.
    void save(const std::filesystem::path& file, const std::string& name = {}) const {
        call_checked(bp_tensor_save, get(), file.c_str(), name.c_str());
    }

    [[nodiscard]] DataType element() const { return static_cast<DataType>(type().element); }
    [[nodiscard]] Sizes shape() const {
        const bp_tensor_type found = type();
        return {found.shape, found.shape + found.rank};
    }
    [[nodiscard]] std::size_t element_count() const {
        std::size_t count = 1;
        for (const std::int64_t size : shape()) count *= static_cast<std::size_t>(size);
        return count;
    }
    /// Empty unless the tensor came from a .pb or .npz file that names it.
    [[nodiscard]] std::string name() const { return detail::receive<const char*>(bp_tensor_get_name, get()); }
    [[nodiscard]] bp_buffer buffer() const { return detail::receive<bp_buffer>(bp_tensor_get_buffer, get()); }

    /// Valid while the tensor lives. Throws if the host cannot address them.
    [[nodiscard]] std::span<std::byte> bytes() const {
        const bp_buffer found = buffer();
        if (found.space == BP_MEMORY_DEVICE) {
            fail(ErrorCode::invalid_argument, "the tensor is on a device. Copy it to the host first");
        }
        return {static_cast<std::byte*>(found.handle) + found.offset, found.size};
    }
    template <typename T>
    [[nodiscard]] std::span<T> elements() const {
        constexpr DataType wanted = data_type_of<std::remove_const_t<T>>();
        if (element() != wanted)
            fail(ErrorCode::invalid_argument, "the tensor holds ", element(), ", not ", wanted);
        return {static_cast<T*>(static_cast<void*>(bytes().data())), element_count()};
    }

    void copy_to(const Tensor& to) const { call_checked(bp_tensor_copy, get(), to.get()); }
    /// These make a new tensor with a copy of the elements.
    [[nodiscard]] Tensor to_host() const { return copy_on(nullptr); }
    [[nodiscard]] Tensor to(const Device& device) const { return copy_on(device.get()); }

private:
    static bp_tensor_type type_of(DataType element, const Sizes& shape) {
        return {static_cast<bp_data_type>(element), shape.size(), shape.data()};
    }
    static Tensor allocate_on(const bp_device* device, DataType element, const Sizes& shape) {
        const bp_tensor_type type = type_of(element, shape);
        return Tensor(detail::receive<bp_tensor*>(bp_tensor_allocate, device, &type));
    }
    [[nodiscard]] Tensor copy_on(const bp_device* device) const {
        Tensor copy = allocate_on(device, element(), shape());
        copy_to(copy);
        return copy;
    }
    [[nodiscard]] bp_tensor_type type() const {
        return detail::receive<bp_tensor_type>(bp_tensor_get_type, get());
    }

    std::shared_ptr<bp_tensor> handle_;
};

}  // namespace backplane
