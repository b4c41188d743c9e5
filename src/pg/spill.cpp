#include "pg/spill.h"

extern "C" {
#include "commands/tablespace.h"
#include "executor/instrument.h"
}

namespace hevo {
namespace {

// Counts the transfer as a BufFile's are counted, for EXPLAIN and pg_stat_statements.
template <typename Transfer> ssize_t counted(int64 &blocks, instr_time &time, int bytes, Transfer transfer) {
    blocks += (bytes + BLCKSZ - 1) / BLCKSZ;
    if (!track_io_timing)
        return transfer();
    instr_time began;
    instr_time ended;
    INSTR_TIME_SET_CURRENT(began);
    const ssize_t result = transfer();
    INSTR_TIME_SET_CURRENT(ended);
    INSTR_TIME_ACCUM_DIFF(time, ended, began);
    return result;
}

} // namespace

void Spill::create_shared(SharedFileSet &set, int number) {
    set_ = &set.fs;
    name_ = psprintf("%d", number);
    file_ = FileSetCreate(set_, name_);
}

void Spill::open_shared(SharedFileSet &set, int number) {
    set_ = &set.fs;
    name_ = psprintf("%d", number);
    file_ = FileSetOpen(set_, name_, O_RDONLY);
    if (file_ < 0 || (written_ = FileSize(file_)) < 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not open a parallel worker's temporary file: %m"));
}

void Spill::write(std::string_view bytes) {
    if (block_ == nullptr)
        block_ = static_cast<char *>(MemoryContextAlloc(context_, block_bytes_));
    while (!bytes.empty()) {
        const std::size_t copied = bytes.copy(block_ + filled_, block_bytes_ - filled_);
        bytes.remove_prefix(copied);
        filled_ += static_cast<int>(copied);
        if (filled_ == block_bytes_)
            flush();
    }
    // Many files are written in turns, so the next write would wait for memory.
    prefetch_row(block_ + filled_);
}

void Spill::flush() {
    if (file_ < 0) {
        PrepareTempTablespaces();
        file_ = OpenTemporaryFile(false);
    }
    const auto transfer = [&] { return FileWrite(file_, block_, filled_, written_, WAIT_EVENT_BUFFILE_WRITE); };
    if (counted(pgBufferUsage.temp_blks_written, pgBufferUsage.temp_blk_write_time, filled_, transfer) != filled_)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not write to file \"%s\": %m", FilePathName(file_)));
    written_ += std::exchange(filled_, 0);
}

void Spill::finish_writing() {
    if (filled_ > 0)
        flush();
    if (block_ != nullptr)
        pfree(std::exchange(block_, nullptr));
    if (set_ != nullptr)
        close();
}

// A file that is not shared goes with it.
void Spill::close() {
    if (file_ >= 0)
        FileClose(std::exchange(file_, -1));
}

bool Spill::read(StringInfoData &buffer) {
    if (read_ == written_) {
        close();
        if (set_ != nullptr)
            FileSetDelete(set_, name_, true);
        return false;
    }
    const int wanted = static_cast<int>(std::min<off_t>(block_bytes_, written_ - read_));
    enlargeStringInfo(&buffer, wanted);
    const auto transfer = [&] {
        return FileRead(file_, buffer.data + buffer.len, wanted, read_, WAIT_EVENT_BUFFILE_READ);
    };
    const ssize_t got = counted(pgBufferUsage.temp_blks_read, pgBufferUsage.temp_blk_read_time, wanted, transfer);
    if (got < 0)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read file \"%s\": %m", FilePathName(file_)));
    if (got != wanted)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("file \"%s\" ended early", FilePathName(file_)));
    buffer.len += wanted;
    read_ += wanted;
    return true;
}

} // namespace hevo
