/* Preloaded into a process, it makes the files whose paths contain "/kernels/" behave as STAND_IN_DISK says:
 *
 *   full        a write stores one byte, and the next fails
 *   read_only   nothing can be created or opened for writing
 *   kill        the process is killed in the middle of a write */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is(const char* condition, const char* path) {
    const char* chosen = getenv("STAND_IN_DISK");
    return chosen != NULL && strcmp(chosen, condition) == 0 && strstr(path, "/kernels/") != NULL;
}

static int refuse(int cause) {
    errno = cause;
    return -1;
}

#pragma GCC visibility push(default)

int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (is("read_only", path) && (flags & O_ACCMODE) != O_RDONLY) return refuse(EROFS);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
    char link[32];
    char path[4096] = {0};
    snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof(path) - 1) < 0) path[0] = '\0';
    const int has_begun = strstr(path, "/kernels/") != NULL && lseek(descriptor, 0, SEEK_CUR) > 0;
    if (is("full", path) && has_begun) return refuse(ENOSPC);
    if (is("kill", path) && has_begun) {
        syscall(SYS_write, descriptor, bytes, size / 2);
        raise(SIGKILL);
    }
    return syscall(SYS_write, descriptor, bytes, is("full", path) ? 1 : size);
}

#pragma GCC visibility pop
