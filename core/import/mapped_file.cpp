#include "import/mapped_file.hpp"

#include <cerrno>
#include <cstdint>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <backplane/error.hpp>

#include "support/descriptor.hpp"

namespace backplane::core {
namespace {

class Mapping final : public WeightStorage {
public:
    /// `is_mapped` tells whether it has worked, and `errno` why not.
    Mapping(const Descriptor& file, std::size_t size)
        : address_(::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0)), size_(size) {}
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() override {
        if (is_mapped()) ::munmap(address_, size_);
    }

    [[nodiscard]] bool is_mapped() const { return address_ != MAP_FAILED; }

    [[nodiscard]] std::span<const std::byte> bytes() const override {
        return {static_cast<const std::byte*>(address_), size_};
    }
    void release_pages() const override { release(bytes()); }

    void release(std::span<const std::byte> part) const {
        const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
        const auto offset = static_cast<std::size_t>(part.data() - bytes().data());
        const std::size_t first = (offset + page - 1) / page * page;
        const std::size_t end = (offset + part.size()) / page * page;
        if (first < end) ::madvise(static_cast<std::byte*>(address_) + first, end - first, MADV_DONTNEED);
    }

private:
    void* address_;
    std::size_t size_;
};

class Part final : public WeightStorage {
public:
    Part(Weight whole, std::span<const std::byte> part) : whole_(std::move(whole)), part_(part) {}

    [[nodiscard]] std::span<const std::byte> bytes() const override { return part_; }
    [[nodiscard]] const Weight& whole() const { return whole_; }
    void release_pages() const override {
        if (const auto* mapping = dynamic_cast<const Mapping*>(whole_.get())) mapping->release(part_);
    }

private:
    Weight whole_;
    std::span<const std::byte> part_;
};

}  // namespace

Weight map_file(const std::filesystem::path& file, std::string_view role) {
    const std::string subject = concatenate(role, " '", file.string(), "'");
    const auto system_failure = [&] {
        const int number = errno;
        if (number == ENOENT) return Error(ErrorCode::not_found, subject + " does not exist");
        return Error(ErrorCode::io_failed,
                     subject + " cannot be read: " + std::generic_category().message(number));
    };
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!opened.is_open() || ::fstat(opened.get(), &status) != 0) throw system_failure();
    if (S_ISDIR(status.st_mode))
        fail(ErrorCode::invalid_argument, subject, " is a folder. Name a file in it.");
    if (!S_ISREG(status.st_mode)) {
        fail(ErrorCode::invalid_argument, subject, " is a pipe or a device. Save it as a file first.");
    }
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size == 0) return make_weight({});
    auto mapping = std::make_shared<const Mapping>(opened, size);
    if (!mapping->is_mapped()) throw system_failure();
    return mapping;
}

Weight part_of(const Weight& whole, std::span<const std::byte> part) {
    const auto* outer = dynamic_cast<const Part*>(whole.get());
    return std::make_shared<const Part>(outer != nullptr ? outer->whole() : whole, part);
}

}  // namespace backplane::core
