// One side of a snapshot's join, dealt out by hash to temporary files, so that it can be joined a part at a time.
#pragma once

#include "engine/row_image.h"
#include "pg/guard.h"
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

// Row images end to end, each after a head and aligned: how a snapshot's join queues, sends and spills them.
//
// A head has the row's `hash` and the image's `size`, and its bytes() are the whole record, with the padding.
template <typename Head>
void append_record(const History &history, Head head, const Cell *cells, int width, StringInfoData &buffer) {
    const int start = buffer.len;
    enlargeStringInfo(&buffer, sizeof(Head));
    buffer.len += sizeof(Head);
    append_image(history, cells, width, buffer);
    head.hash = static_cast<uint32>(identity_hash(history, cells));
    head.size = buffer.len - start - sizeof(Head);
    appendStringInfoSpaces(&buffer, static_cast<int>(MAXALIGN(buffer.len)) - buffer.len);
    new (buffer.data + start) Head(head);
}

// Records are visited some at a time, so that the visitor's waits for memory can overlap.
constexpr int kLargestGroup = 32;

// If the bytes end inside a record, returns what there is of it.
template <typename Head> std::string_view visit_records(std::string_view rest, Callback<Span<const Head *>> visit) {
    std::array<const Head *, kLargestGroup> group{};
    int count = 0;
    while (rest.size() >= sizeof(Head)) {
        const auto *head = reinterpret_cast<const Head *>(rest.data());
        if (rest.size() < head->bytes().size())
            break;
        rest.remove_prefix(head->bytes().size());
        group[count++] = head;
        if (count == kLargestGroup)
            visit({group.data(), std::exchange(count, 0)});
    }
    if (count > 0)
        visit({group.data(), count});
    return rest;
}

// Reads the file through an empty buffer. What the visitor allocates lasts until it returns.
template <typename Head> void drain_records(Spill &file, StringInfoData &buffer, Callback<Span<const Head *>> visit) {
    MemoryContext per_group = new_context("hevo spilled records");
    while (file.read(buffer)) {
        CHECK_FOR_INTERRUPTS();
        const std::string_view bytes(buffer.data, buffer.len);
        const std::string_view rest = visit_records<Head>(bytes, [&](Span<const Head *> group) {
            in_context(per_group, [&] { visit(group); });
            MemoryContextReset(per_group);
        });
        if (rest.data() != buffer.data)
            memmove(buffer.data, rest.data(), rest.size());
        buffer.len = static_cast<int>(rest.size());
    }
    MemoryContextDelete(per_group);
}

} // namespace hevo
