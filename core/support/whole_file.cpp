#include "support/whole_file.hpp"

#include <random>

#include <fcntl.h>
#include <sys/resource.h>

#include <backplane/error.hpp>

namespace backplane::core {

bool may_write_a_file_of(std::uint64_t bytes) {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

WholeFile::WholeFile(std::filesystem::path path, mode_t permissions)
    : path_(std::move(path)),
      partial_(concatenate(path_.string(), ".partial", getpid(), '-', std::random_device()())),
      descriptor_(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions)) {
    expect(descriptor_.is_open());
}

WholeFile::~WholeFile() {
    if (!partial_.empty()) unlink(partial_.c_str());
}

void WholeFile::expect(bool has_succeeded) const {
    if (has_succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    fail(ErrorCode::io_failed, "cannot write '", path_.string(), "': ", cause);
}

void WholeFile::append(std::span<const std::byte> bytes) {
    errno = EFBIG;
    expect(may_write_a_file_of(size_ += bytes.size()));
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
        if (written < 0 && errno == EINTR) continue;
        expect(written > 0);
        bytes = bytes.subspan(written);
    }
}

void WholeFile::publish() {
    expect(rename(partial_.c_str(), path_.c_str()) == 0);
    partial_.clear();
}

void write_whole_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
    WholeFile file(path);
    for (const std::string_view part : parts) file.append(part);
    file.publish();
}

}  // namespace backplane::core
