#include "../common.h"

struct State {
  bool quoted, escaped;
  int fields;
};

// Commas separate fields, except inside quotes. A backslash escapes the next byte.
__device__ void step(State& s, unsigned char c) {
  if (s.escaped) s.escaped = false;
  else if (c == '\\') s.escaped = true;
  else if (c == '"') s.quoted = !s.quoted;
  else if (c == ',' && !s.quoted) ++s.fields;
}

__global__ void count_fields(const unsigned char* text, const int* line_start, int lines, int* fields) {
  int line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line >= lines) return;
  State s = {false, false, 1};
  for (int i = line_start[line]; i < line_start[line + 1]; ++i) step(s, text[i]);
  fields[line] = s.fields;
}

// Arguments: lines, most fields in a line, the lowest number, and whether there are Windows folder names.
int main(int argc, char** argv) {
  int lines = arg_int(argc, argv, 1, 300), most = arg_int(argc, argv, 2, 16);
  int lowest = arg_int(argc, argv, 3, 0), folders = arg_int(argc, argv, 4, 0);
  std::vector<unsigned char> text;
  std::vector<int> start(1, 0);
  for (int l = 0; l < lines; ++l) {
    for (int f = random_int(1, most + 1); f > 0; --f) {
      char field[64];
      int kind = random_int(0, 8), number = random_int(lowest, 10000), len;
      if (kind == 0) len = snprintf(field, sizeof field, "\"Main St, %d\"", number);
      else if (kind == 1) len = snprintf(field, sizeof field, "\"%d\\\" pipe\"", number);
      else if (kind == 2 && folders) len = snprintf(field, sizeof field, "\"C:\\\\run%d\\\\\"", number);
      else len = snprintf(field, sizeof field, "%d", number);
      text.insert(text.end(), field, field + len);
      text.push_back(f > 1 ? ',' : '\n');
    }
    start.push_back((int)text.size());
  }
  unsigned char* d_text = to_device(text);
  int* d_start = to_device(start);
  int* d_fields = device_zeros<int>(lines);
  count_fields<<<ceil_div(lines, 128), 128>>>(d_text, d_start, lines, d_fields);
  print_checksum("fields", d_fields, lines);
}
