// Stands in for any function of NVIDIA's libraries, going by the types in its header: a pointer to
// constant memory is read, any other may be written, and a pointer to a handle gets a new one.
// `compiler/libraries.rs` writes a LOGGED or COMPUTED line for each function that a program calls.
#include <cstdint>
#include <cstring>
#include <cuda_runtime_api.h>
#include <map>
#include <mutex>
#include <type_traits>
#include <vector>

extern "C" {
int warpsmith_is_device_memory(const void *pointer);
int warpsmith_is_capturing(void);
void warpsmith_report_library_call(const char *name, uint64_t outcome, const void *operands,
                                   size_t operand_bytes);
}

namespace stand_in {

// `capture/libraries.rs` has the same numbers.
enum Outcome { ONLY_SET_UP, WAS_COMPUTED, WAS_LOGGED };
enum Access : uint64_t { MAY_BE_WRITTEN = 1, HOLDS_POINTERS = 2 };

// Every library's status for success is 0.
constexpr int SUCCESS = 0, NOT_COMPUTED = -1;
// Not 0, since programs check the pointer that they allocate for it.
constexpr int WORKSPACE_SIZE = 256;

// Work is counted in multiply-adds, so that what is computed does not depend on the machine's speed.
constexpr double WORK_PER_RUN = 1e10, WORK_PER_ELEMENT = 16;

// A call that goes into a graph would have to run at each launch of it, so it is only logged.
inline bool can_compute(double work) {
  static double left = WORK_PER_RUN;
  if (work > left || warpsmith_is_capturing()) return false;
  left -= work;
  return true;
}

// A library's handle, descriptor, plan or generator.
struct Handle {
  // The device memory that it describes, which a call that is given it may use.
  std::map<const void *, uint64_t> memory;
  std::map<int, uint64_t> settings;

  uint64_t setting(int which, uint64_t otherwise = 0) const {
    auto found = settings.find(which);
    return found == settings.end() ? otherwise : found->second;
  }
};

// Never destroyed, since a program's own destructors may still call a library.
inline std::map<const void *, Handle> &handles() {
  static auto *all = new std::map<const void *, Handle>;
  return *all;
}

inline Handle *find_handle(const void *address) {
  auto found = handles().find(address);
  return found == handles().end() ? nullptr : &found->second;
}

template <class T> Handle &make_handle(T **out) {
  *out = reinterpret_cast<T *>(new char);
  return handles()[*out];
}

class Call {
public:
  // The libraries name their functions alike.
  explicit Call(const char *name)
      : name(name), describes(named({"Create", "Destroy", "Set", "Init", "Plan", "Many"})),
        asks_for_size(named({"ufferSize", "WorkspaceSize"})), asks(asks_for_size || named({"Get"})) {}

  template <class T> void note_argument(T) {}
  template <class T> void note_argument(T *pointer) {
    if constexpr (!std::is_function_v<T>) {
      // In `float *const matrices[]`, it is the matrices that are written.
      bool is_constant = std::is_const_v<std::remove_pointer_t<T>>;
      uint64_t access = (is_constant ? 0 : MAY_BE_WRITTEN) | (std::is_pointer_v<T> ? HOLDS_POINTERS : 0);
      if (warpsmith_is_device_memory(pointer)) {
        memory[pointer] |= access;
      } else if (Handle *handle = find_handle(pointer)) {
        described = handle;
        if (describes) return;
        for (auto [address, allowed] : handle->memory)
          memory[address] |= is_constant ? allowed & ~MAY_BE_WRITTEN : allowed;
      }
    }
  }

  // Gives a value to what the call returns through a pointer to the host's memory.
  template <class T> void make_up_result(T) {}
  void make_up_result(cudaStream_t *stream) { *stream = nullptr; }
  template <class T> void make_up_result(T *result) {
    if constexpr (!std::is_const_v<T> && !std::is_function_v<T>) {
      constexpr bool is_handle = std::is_pointer_v<T> && std::is_class_v<std::remove_pointer_t<T>>;
      if (!result || find_handle(result)) return;
      // A handle may be kept in managed memory.
      if (warpsmith_is_device_memory(result) && !(is_handle && describes)) return;
      if constexpr (is_handle) {
        described = &make_handle(result);
      } else if constexpr (std::is_pointer_v<T>) {
        // Room for the largest table that a library hands out, cuRAND's direction vectors.
        static char zeros[16 << 20];
        *result = reinterpret_cast<T>(zeros), has_made_up_result = true;
      } else if constexpr (std::is_same_v<T, size_t>) {
        *result = WORKSPACE_SIZE;
      } else if constexpr (std::is_enum_v<T>) {
        if (asks) *result = T();
      } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, float2> || std::is_same_v<T, double2>) {
        // cuFFT takes a plan's sizes through pointers that are not constant.
        if (describes) return;
        *result = T();
        if constexpr (std::is_integral_v<T>)
          if (asks_for_size) *result = T(WORKSPACE_SIZE);
        has_made_up_result |= !asks_for_size && !named({"Version", "Property"});
      } else if constexpr (std::is_void_v<T>) {
        has_made_up_result |= !describes && !asks;
      }
    }
  }

  void report(bool was_computed) {
    bool may_write = false;
    std::vector<uint64_t> operands;
    for (auto [address, access] : memory) {
      if (describes && described) described->memory[address] |= access;
      may_write |= access & MAY_BE_WRITTEN;
      operands.push_back(uint64_t(address));
      operands.push_back(access);
    }
    bool does_work = !describes && !asks;
    Outcome outcome = ONLY_SET_UP;
    if (was_computed && does_work) outcome = WAS_COMPUTED;
    else if (has_made_up_result || (does_work && may_write)) outcome = WAS_LOGGED;
    if (outcome != ONLY_SET_UP || !operands.empty())
      warpsmith_report_library_call(name, outcome, operands.data(), operands.size() * sizeof(uint64_t));
  }

private:
  bool named(std::initializer_list<const char *> words) const {
    for (const char *word : words)
      if (strstr(name, word)) return true;
    return false;
  }

  const char *name;
  const bool describes, asks_for_size, asks;
  bool has_made_up_result = false;
  std::map<const void *, uint64_t> memory;
  Handle *described = nullptr;
};

inline std::mutex one_call_at_a_time;

template <class Function, class Signature> struct Entry;
template <class Function, class Result, class... Arguments> struct Entry<Function, Result(Arguments...)> {
  static Result call(Arguments... arguments) {
    std::lock_guard<std::mutex> lock(one_call_at_a_time);
    Call call(Function::name);
    (call.note_argument(arguments), ...);
    int status = Function::compute(arguments...);
    if (status == NOT_COMPUTED) (call.make_up_result(arguments), ...);
    call.report(status != NOT_COMPUTED);
    if constexpr (std::is_same_v<Result, const char *>) return "a status of warpsmith's stand-in library";
    else if constexpr (std::is_enum_v<Result>) return Result(status == NOT_COMPUTED ? SUCCESS : status);
    else return Result();
  }
};

template <class... Arguments> int not_computed(Arguments...) { return NOT_COMPUTED; }

} // namespace stand_in

// C++ cannot define a function from its type alone, so the loader binds the symbol to a template.
#define COMPUTED(symbol, how)                                                                      \
  namespace stand_in {                                                                             \
  struct symbol##_function {                                                                       \
    static constexpr const char *name = #symbol;                                                   \
    template <class... Arguments> static int compute(Arguments... all) { return how(all...); }     \
  };                                                                                               \
  extern "C" void *warpsmith_find_##symbol() {                                                     \
    return (void *)Entry<symbol##_function, decltype(symbol)>::call;                               \
  }                                                                                                \
  void symbol##_entry() __asm__(#symbol) __attribute__((ifunc("warpsmith_find_" #symbol)));        \
  }
#define LOGGED(symbol) COMPUTED(symbol, not_computed)
