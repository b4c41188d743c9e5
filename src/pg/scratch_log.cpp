#include "pg/scratch_log.h"

#include "pg/memory.h"

namespace hevo {

ScratchLog::ScratchLog() {
    in_context(TopTransactionContext, [&] { initStringInfo(&newest_); });
}

char *ScratchLog::extend(int bytes) {
    constexpr int kMostInMemory = 60 << 10;
    if (newest_.len > kMostInMemory)
        spill();
    enlargeStringInfo(&newest_, bytes);
    return newest_.data + std::exchange(newest_.len, newest_.len + bytes);
}

void ScratchLog::spill() {
    if (file_ == nullptr) {
        ResourceOwner inner = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
        file_ = in_context(TopTransactionContext, [] { return BufFileCreateTemp(false); });
        CurrentResourceOwner = inner;
    }
    seek(spilled_);
    in_context(TopTransactionContext, [&] { BufFileWrite(file_, newest_.data, newest_.len); });
    spilled_ += std::exchange(newest_.len, 0);
}

void ScratchLog::seek(int64 position) {
    if (in_context(TopTransactionContext, [&] { return BufFileSeek(file_, 0, position, SEEK_SET); }) != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not seek in temporary file"));
}

void ScratchLog::read(int64 &position, void *into, int bytes) {
    if (position >= spilled_) {
        memcpy(into, newest_.data + (position - spilled_), bytes);
    } else {
        seek(position);
        if (BufFileRead(file_, into, bytes) != static_cast<size_t>(bytes))
            ereport(ERROR, errcode_for_file_access(), errmsg("could not read from temporary file"));
    }
    position += bytes;
}

void ScratchLog::cut_back(int64 size) {
    spilled_ = std::min(spilled_, size);
    newest_.len = static_cast<int>(size - spilled_);
}

void ScratchLog::close() {
    if (file_ != nullptr)
        BufFileClose(std::exchange(file_, nullptr));
}

} // namespace hevo
