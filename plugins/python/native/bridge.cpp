#include "bridge.hpp"

#include <atomic>

#include <pthread.h>
#include <unistd.h>

#include <backplane/suggestion.hpp>

namespace backplane::python {
namespace {

std::atomic<int> calls_in_progress = 0;
std::atomic<bool> was_forked_in_a_call = false;

/// An interpreter that is ending makes a daemon thread exit here, and unwinding a destructor would abort.
[[gnu::noinline]] void take_the_gil(PyThreadState* thread) {
    struct WaitForTheEnd {
        bool has_the_gil = false;
        ~WaitForTheEnd() {
            while (!has_the_gil) pause();
        }
    } wait;
    PyEval_RestoreThread(thread);
    wait.has_the_gil = true;
}

/// Handlers run from the latest to the earliest, and Python has finished by then.
void skip_earlier_exit_handlers() {
    on_exit(
        [](int status, void*) {
            std::fflush(nullptr);
            _exit(status);
        },
        nullptr);
}

void raise_in_python(const std::exception_ptr& failure, void* /*payload*/) {
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        const nb::object kind =
            nb::module_::import_("backplane.errors").attr("class_of")(static_cast<int>(error.code()));
        PyErr_SetObject(kind.ptr(), to_python(error.what()).ptr());
    }
}

}  // namespace

LibraryCall::LibraryCall() {
    if (was_forked_in_a_call) {
        fail(ErrorCode::unavailable,
             "this process was forked while another thread was using Backplane. Fork at a quiet moment, or "
             "spawn the process instead");
    }
    ++calls_in_progress;
    thread_ = PyEval_SaveThread();
}

LibraryCall::~LibraryCall() {
    take_the_gil(thread_);
    --calls_in_progress;
}

nb::str to_python(std::string_view text) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the size.
    PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
    if (decoded == nullptr) throw nb::python_error();
    return nb::steal<nb::str>(decoded);
}

nb::object to_python(const Field& field) {
    const auto convert = [&]<typename T>(const T& value) -> nb::object {
        if constexpr (std::same_as<T, std::string>) {
            return to_python(value);
        } else if constexpr (!std::same_as<T, Field::Container>) {
            return nb::cast(value);
        } else if (value == Field::Container::list) {
            nb::list items;
            for (const Field& child : field.children) items.append(to_python(child));
            return items;
        } else {
            nb::dict entries;
            for (const Field& child : field.children) entries[to_python(child.key)] = to_python(child);
            return entries;
        }
    };
    return std::visit(convert, field.value);
}

}  // namespace backplane::python

NB_MODULE(_native, module) {  // NOLINT: the macro's own code.
    using namespace backplane::python;
    pthread_atfork(nullptr, nullptr, [] { was_forked_in_a_call = calls_in_progress != 0; });
    // Sessions that live until the interpreter ends are the user's business.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(raise_in_python);
    module.def("version", backplane::version);
    module.def("suggestion_for", [](const std::string& given, const std::vector<std::string>& known) {
        return backplane::suggestion_for(given, known);
    });
    module.def("skip_earlier_exit_handlers", skip_earlier_exit_handlers);
    add_devices(module);
    add_tensors(module);
    add_models(module);
}
