// Runs NVRTC in a process of its own, which can be given limits.
//
//     nvrtc_driver OUTPUT SOURCE [KERNEL]... [-OPTION]...
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, const char **words) {
  char *source;
  nvrtcProgram program;
  if (count < 3 || asprintf(&source, "#include \"%s\"\n", words[2]) < 0) return 2;
  if (nvrtcCreateProgram(&program, source, "unit.cu", 0, NULL, NULL) != NVRTC_SUCCESS) return 2;
  int at = 3;
  for (; at < count && words[at][0] != '-'; at++) nvrtcAddNameExpression(program, words[at]);

  int is_compiled = nvrtcCompileProgram(program, count - at, words + at) == NVRTC_SUCCESS;
  size_t bytes = 0;
  (is_compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &bytes);
  char *text = calloc(bytes + 1, 1);
  (is_compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text);
  FILE *output = is_compiled ? fopen(words[1], "w") : stderr;
  if (!output || fputs(text, output) < 0 || fclose(output) != 0) return 2;
  return !is_compiled;
}
