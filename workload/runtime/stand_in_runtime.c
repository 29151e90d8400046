// A stand-in for the CUDA runtime. Device memory is an arena shared with warpsmith, which hears of
// every allocation and launch through a socket. `capture/protocol.rs` is the other end.
#define _GNU_SOURCE
// Calls are defined by their plain names, and the linker is told of the others.
#undef CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cuda_runtime_api.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { SOCKET_FD = 198, ARENA_FD = 199, REQUEST_WORDS = 18, MAX_REPLY_WORDS = 1 << 15 };
enum { HELLO, ALLOCATE, RELEASE, VARIABLE, DESCRIBE, LAUNCH, FILL, UNSUPPORTED, WRITTEN, TEXTURE, READ,
       LIBRARY_CALL };

static struct {
  uint64_t arena_base, arena_bytes, major, minor, sms, threads_per_sm, shared_per_sm, l2_bytes,
      memory_bytes, clock_khz;
} device;

static pthread_mutex_t socket_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread cudaError_t last_error;

static cudaError_t fail(cudaError_t error) { return last_error = error; }

static void transfer(void *bytes, size_t count, int sending) {
  for (char *at = bytes; count > 0;) {
    ssize_t done = sending ? write(SOCKET_FD, at, count) : read(SOCKET_FD, at, count);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(125); // warpsmith has gone
    at += done;
    count -= done;
  }
}

// Sends one request and returns the number of words in the reply.
static size_t ask(uint64_t op, const uint64_t words[REQUEST_WORDS], const void *payload,
                  size_t payload_bytes, uint64_t *reply) {
  uint64_t header[REQUEST_WORDS + 2] = {op, payload_bytes}, count;
  if (words) memcpy(header + 2, words, REQUEST_WORDS * sizeof *words);
  pthread_mutex_lock(&socket_lock);
  transfer(header, sizeof header, 1);
  transfer((void *)payload, payload_bytes, 1);
  transfer(&count, sizeof count, 0);
  transfer(reply, count * sizeof *reply, 0);
  pthread_mutex_unlock(&socket_lock);
  return count;
}

#define WORDS(...) ((uint64_t[REQUEST_WORDS]){__VA_ARGS__})

static cudaError_t unsupported(const char *what) {
  ask(UNSUPPORTED, NULL, what, strlen(what), NULL);
  return fail(cudaErrorNotSupported);
}

// Also ends a child that has left the program's process group, or whose warpsmith was killed.
static void end_with_parent(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }

// Runs before the program's own constructors, which register its kernels.
__attribute__((constructor(101))) static void map_arena(void) {
  ask(HELLO, NULL, NULL, 0, (uint64_t *)&device);
  void *base = (void *)device.arena_base;
  int flags = MAP_SHARED | MAP_NORESERVE;
  if (mmap(base, device.arena_bytes, PROT_READ | PROT_WRITE, flags, ARENA_FD, 0) != base) {
    perror("warpsmith's stand-in runtime cannot map device memory");
    _exit(125);
  }
  setvbuf(stdout, NULL, _IOLBF, 0); // keeps the output of a program that then crashes
  pthread_atfork(NULL, NULL, end_with_parent);
}

static int in_arena(const void *pointer) {
  return (uint64_t)pointer - device.arena_base < device.arena_bytes;
}

// Calls that differ from another only by trailing arguments, and calls with nothing to do here. They
// are bound by their symbol alone, because their prototypes vary between CUDA releases.
#define SAME_AS(name, other) void stand_in_##name(void) __asm__(#name) __attribute__((alias(#other)));
#define SUCCEEDS(name) SAME_AS(name, succeed)
static cudaError_t succeed(void) { return cudaSuccess; }

// One translation unit, so that only CUDA's own names reach the program.
#include "device.c"
#include "streams.c"
#include "kernels.c"
#include "memory.c"
#include "textures.c"
#include "graphs.c"
#include "libraries.c"
