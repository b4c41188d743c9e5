// One side of a snapshot's join, dealt out by hash to temporary files, so that it can be joined a part at a time.
#pragma once

#include "pg/spill.h"

namespace hevo {

class Parts {
public:
    struct Shape {
        int count = 0;
        int block_bytes = 0;
    };
    // For a table of `stored_bytes`. A part fits in `memory_bytes`, and the blocks of all parts in half of that.
    static Shape shape_for(uint64 stored_bytes, uint64 memory_bytes);

    Parts() = default;
    // With `shared`, the files are for another process to read.
    explicit Parts(Shape shape, SharedFileSet *shared = nullptr);

    template <typename Head> void write(const Head &record) {
        files_[static_cast<int>(record.hash % files_.size())].write(record.bytes());
    }
    void finish_writing();

    int count() const { return files_.size(); }
    bool is_in_use() const { return !files_.empty(); }
    Spill &operator[](int part) const { return files_[part]; }

private:
    Span<Spill> files_;
};

} // namespace hevo
