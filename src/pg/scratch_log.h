// Bytes that are appended, read any number of times, and cut back. All but the newest are in a temporary file.
//
// A tuplestore cannot be cut back. The log belongs to the top transaction, whichever subtransaction is running.
#pragma once

#include "pg/server.h"

extern "C" {
#include "storage/buffile.h"
}

namespace hevo {

class ScratchLog {
public:
    ScratchLog();

    int64 size() const { return spilled_ + newest_.len; }
    // The place for that many more bytes, valid until the next call.
    char *extend(int bytes);
    // Reads bytes that one call of extend() has added, and moves the position past them.
    void read(int64 &position, void *into, int bytes);
    // This cannot fail, so it can be called during an abort.
    void cut_back(int64 size);
    // Must come before the transaction commits.
    void close();

private:
    void spill();
    void seek(int64 position);

    StringInfoData newest_{};
    BufFile *file_ = nullptr;
    int64 spilled_ = 0;
};

} // namespace hevo
