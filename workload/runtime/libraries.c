// What the stand-ins for NVIDIA's libraries, in `libraries/`, need of the runtime.

int warpsmith_is_device_memory(const void *pointer) { return in_arena(pointer); }
int warpsmith_is_capturing(void) { return open_captures > 0; }

void warpsmith_report_library_call(const char *name, uint64_t outcome, const void *operands,
                                   size_t operand_bytes) {
  size_t name_bytes = strlen(name) + 1;
  char *payload = malloc(name_bytes + operand_bytes);
  memcpy(mempcpy(payload, name, name_bytes), operands, operand_bytes);
  ask(LIBRARY_CALL, WORDS(outcome), payload, name_bytes + operand_bytes, NULL);
  free(payload);
}
