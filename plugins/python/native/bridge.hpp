#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <backplane/backplane.hpp>

// backplane._native is a thin layer over the C++ API. backplane/_native.pyi declares it, and the package's
// Python gives it its shape.

namespace backplane::python {

namespace nb = nanobind;

/// Lets other Python threads run during a call into the library. One of them may fork meanwhile, and its
/// child would then wait for ever for a lock that this call holds. So in such a child, this throws.
class LibraryCall {
public:
    LibraryCall();
    LibraryCall(const LibraryCall&) = delete;
    LibraryCall& operator=(const LibraryCall&) = delete;
    ~LibraryCall();

private:
    PyThreadState* thread_;
};

using Unlocked = nb::call_guard<LibraryCall>;

/// Names and messages may hold any bytes.
nb::str to_python(std::string_view text);
/// Dictionaries, lists and scalars.
nb::object to_python(const Field& field);

/// Calls the C function `entry(arguments..., writer, error)`, and gives what it has written.
template <typename Entry, typename... Arguments>
nb::object record_from(const Entry& entry, Arguments... arguments) {
    RecordReader reader;
    {
        const LibraryCall call;
        call_checked(entry, arguments..., reader.writer());
    }
    return to_python(reader.root());
}

void add_devices(nb::module_& module);
void add_tensors(nb::module_& module);
void add_models(nb::module_& module);

}  // namespace backplane::python
