#include "python/native/interop.h"

#include <unistd.h>

#include "absl/strings/cord.h"

namespace shoal::python {
namespace {

constexpr const char* kException = "PythonException";

// Once Python is shutting down it ends any other thread that wants the GIL, by unwinding its stack.
// That would abort the process, so the thread waits for the exit instead.
template <typename Take>
void TakeGil(Take take) {
  try {
    take();
  } catch (...) {
    while (true) pause();
  }
}

class ThreadState {
 public:
  ThreadState() {
    TakeGil(PyGILState_Ensure);
    state_ = PyEval_SaveThread();
  }

  ~ThreadState() {
    if (Py_IsInitialized() == 0) return;
    TakeGil([this] { PyEval_RestoreThread(state_); });
    PyGILState_Release(PyGILState_UNLOCKED);
  }

 private:
  PyThreadState* state_;
};

py::module_ Errors() { return py::module_::import_("shoal._errors"); }

// The status carries the exception, as a payload that points to it and owns it.
absl::Status StatusOf(const py::object& exception) {
  const py::object described = Errors().attr("describe")(exception);
  absl::Status status(static_cast<absl::StatusCode>(Cast<int>(described[0])),
                      Cast<std::string>(described[1]));
  const auto held = std::make_shared<Held>(exception);
  status.SetPayload(kException,
                    absl::MakeCordFromExternal(
                        {reinterpret_cast<const char*>(held.get()), sizeof(Held)}, [held] {}));
  return status;
}

}  // namespace

Gil::Gil() {
  if (PyGILState_GetThisThreadState() == nullptr) thread_local const ThreadState kept;
  TakeGil([this] { state_ = PyGILState_Ensure(); });
}

WithoutGil::~WithoutGil() {
  TakeGil([this] { PyEval_RestoreThread(state_); });
}

Held::Held(py::object object)
    : object_(object.release().ptr(), [](PyObject* owned) {
        if (Py_IsInitialized() == 0) return;
        const Gil gil;
        py::handle(owned).dec_ref();
      }) {}

void Raise(const absl::Status& status) {
  if (status.ok()) return;
  const auto payload = status.GetPayload(kException);
  const py::object exception =
      payload
          ? py::borrow(**reinterpret_cast<const Held*>(payload->TryFlat()->data()))
          : Errors().attr("error_for")(status.raw_code(), BytesOf(std::string(status.message())));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw py::python_error();
}

absl::Status Guarded(const std::function<void()>& call) {
  const Gil gil;
  try {
    try {
      call();
      return absl::OkStatus();
    } catch (const py::python_error& error) {
      return StatusOf(py::borrow(error.value()));
    }
  } catch (const std::exception& error) {
    return absl::UnknownError(error.what());
  }
}

}  // namespace shoal::python
