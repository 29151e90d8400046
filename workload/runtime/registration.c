// For programs of several units. warpsmith appends a use of these macros for each unit that needs one.

#include <stddef.h>
#include <string.h>

void __cudaRegisterFunction(void **binary, const char *host, char *function, const char *name, ...);
void __cudaRegisterVar(void **binary, char *host, char *address, const char *name, int external,
                       size_t bytes, ...);
void __cudaRegisterManagedVar(void **binary, void **host, char *address, const char *name,
                              int external, size_t bytes, ...);

static const char *renamed(const char *const *pairs, const char *name) {
  for (; *pairs; pairs += 2)
    if (strcmp(pairs[0], name) == 0) return pairs[1];
  return name;
}

// The unit's object calls these in place of the runtime's. After `unit` come old and new names in turn.
#define RENAMING_UNIT(unit, ...)                                                                   \
  static const char *const pairs_##unit[] = {__VA_ARGS__};                                         \
  void __cudaRegisterFunction_##unit(void **binary, const char *host, char *function,              \
                                     const char *name, ...) {                                      \
    __cudaRegisterFunction(binary, host, function, renamed(pairs_##unit, name));                   \
  }                                                                                                \
  void __cudaRegisterVar_##unit(void **binary, char *host, char *address, const char *name,        \
                                int external, size_t bytes, ...) {                                 \
    __cudaRegisterVar(binary, host, address, renamed(pairs_##unit, name), external, bytes);        \
  }                                                                                                \
  void __cudaRegisterManagedVar_##unit(void **binary, void **host, char *address,                  \
                                       const char *name, int external, size_t bytes, ...) {        \
    __cudaRegisterManagedVar(binary, host, address, renamed(pairs_##unit, name), external, bytes); \
  }

#define RELOCATABLE_UNIT(name)                                                                     \
  void name(void (*register_symbols)(void **), void **binary, ...) { register_symbols(binary); }
