// A temporary file, written once and then read once.
//
// Not a BufFile, as that writes a page at a time: larger blocks cost the kernel less for each byte.
#pragma once

#include "pg/memory.h"

namespace hevo {

class Spill {
public:
    explicit Spill(int block_bytes) : block_bytes_(block_bytes) {}

    void write(std::string_view bytes);
    // Comes after the last write(), and frees the block.
    void finish_writing();
    // Appends the next block. When there is none, removes the file and returns false.
    bool read(StringInfoData &buffer);

private:
    void flush();

    MemoryContext context_ = CurrentMemoryContext;
    int block_bytes_;
    int filled_ = 0;
    char *block_ = nullptr;
    File file_ = -1;
    off_t written_ = 0;
    off_t read_ = 0;
};

} // namespace hevo
