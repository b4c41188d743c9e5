// A temporary file, written once and then read once.
//
// Not a BufFile, as that writes a page at a time: larger blocks cost the kernel less for each byte.
#pragma once

#include "pg/memory.h"

extern "C" {
#include "storage/sharedfileset.h"
}

namespace hevo {

class Spill {
public:
    explicit Spill(int block_bytes) : block_bytes_(block_bytes) {}

    // For a file that one process writes and another reads. Each calls one of these first.
    void create_shared(SharedFileSet &set, int number);
    void open_shared(SharedFileSet &set, int number);

    void write(std::string_view bytes);
    // Comes after the last write(), and frees the block.
    void finish_writing();
    // Appends the next block. When there is none, removes the file and returns false.
    bool read(StringInfoData &buffer);

private:
    void flush();
    void close();

    MemoryContext context_ = CurrentMemoryContext;
    int block_bytes_;
    int filled_ = 0;
    char *block_ = nullptr;
    File file_ = -1;
    FileSet *set_ = nullptr;
    const char *name_ = nullptr; // in the set
    off_t written_ = 0;
    off_t read_ = 0;
};

} // namespace hevo
