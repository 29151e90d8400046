#include <fstream>

int read_size() {
    int size = 0;
    std::ifstream("size.txt") >> size;
    return size;
}
