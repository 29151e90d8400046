#include "../common.h"

__global__ void count_fields(const unsigned char* text, const int* line_start, int lines, int* fields) {
  const unsigned ALL = 0xffffffffu;
  int line = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x & 31;
  if (line >= lines) return;
  int end = line_start[line + 1], total = 1;
  unsigned below = (1u << lane) - 1, quoted = 0, pending = 0;
  for (int base = line_start[line]; base < end; base += 32) {
    unsigned char c = base + lane < end ? text[base + lane] : 0;
    unsigned slashes = __ballot_sync(ALL, c == '\\');
    // A byte is escaped if an odd number of backslashes stand right before it.
    unsigned others = ~slashes & below;
    int run = others ? lane - (32 - __clz(others)) : lane + pending;
    bool live = (run & 1) == 0;
    unsigned quotes = __ballot_sync(ALL, live && c == '"');
    bool inside = (quoted + __popc(quotes & below)) & 1;
    total += __popc(__ballot_sync(ALL, live && c == ',' && !inside));
    quoted = (quoted + __popc(quotes)) & 1;
    pending = slashes >> 31;
  }
  if (lane == 0) fields[line] = total;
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
  count_fields<<<ceil_div(lines, 4), 128>>>(d_text, d_start, lines, d_fields);
  print_checksum("fields", d_fields, lines);
}
