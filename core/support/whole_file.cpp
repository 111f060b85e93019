#include "support/whole_file.hpp"

#include <random>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <backplane/error.hpp>

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

/// Renaming onto a link or a device, such as /dev/stdout or /dev/null, would replace it.
fs::path file_behind(const fs::path& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error == std::errc::too_many_symbolic_link_levels ||
        (fs::exists(status) && !fs::is_regular_file(status)))
        fail(ErrorCode::io_failed, "cannot write '", path.string(), "': it is not a regular file");
    // One by one, since the last link may lead to a file that is yet to be made.
    for (fs::path target = path;;) {
        const fs::path next = fs::read_symlink(target, error);
        if (error) return target;
        target = target.parent_path() / next;
    }
}

}  // namespace

bool may_write_a_file_of(std::uint64_t bytes) {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

WholeFile::WholeFile(std::filesystem::path path, FileOwner owner)
    : path_(std::move(path)),
      target_(owner == FileOwner::user ? file_behind(path_) : path_),
      partial_(concatenate(target_.string(), ".partial", getpid(), '-', std::random_device()())),
      descriptor_(open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       owner == FileOwner::user ? DEFFILEMODE : S_IRUSR | S_IWUSR)) {
    expect(descriptor_.is_open());
    struct stat earlier{};
    // Some file systems have no permissions to set.
    if (owner == FileOwner::user && stat(target_.c_str(), &earlier) == 0)
        (void)fchmod(descriptor_.get(), earlier.st_mode & ACCESSPERMS);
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
    expect(rename(partial_.c_str(), target_.c_str()) == 0);
    partial_.clear();
}

void write_whole_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
    WholeFile file(path);
    for (const std::string_view part : parts) file.append(part);
    file.publish();
}

}  // namespace backplane::core
