#include "catalog/repeats.h"

#include "catalog/tables.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
}

namespace hevo {
namespace {

PrivateScan scan_repeats(const History &history, const char *column, LoadId load, const char *index = nullptr) {
    return {"repeats", {{"history", F_UUID_EQ, history.id_datum()}, {column, F_INT8EQ, Int64GetDatum(load)}}, index};
}

void remove_all(PrivateScan scan) {
    scan.remove_all();
}

} // namespace

void Repeats::repeats(LoadId original) {
    if (originals_ == nullptr) {
        HASHCTL shape{};
        shape.keysize = shape.entrysize = sizeof(LoadId);
        shape.hcxt = context_;
        originals_ = hash_create("hevo repeats", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    }
    hash_search(originals_, &original, HASH_ENTER, nullptr);
}

void Repeats::log(const History &history, LoadId load) const {
    if (originals_ == nullptr)
        return;
    MemoryContext per_row = new_context("hevo repeat");
    HASH_SEQ_STATUS scan;
    hash_seq_init(&scan, originals_);
    while (const auto *original = static_cast<const LoadId *>(hash_seq_search(&scan))) {
        CHECK_FOR_INTERRUPTS();
        if (*original == kNoLoad || *original == load)
            continue;
        in_context(per_row, [&] {
            PrivateRow row("repeats");
            row.set("history", history.id_datum());
            row.set_int64("original", *original);
            row.set_int64("load_id", load);
            row.insert();
        });
        MemoryContextReset(per_row);
    }
    MemoryContextDelete(per_row);
}

std::optional<LoadId> first_to_repeat(const History &history, LoadId original) {
    PrivateScan scan = scan_repeats(history, "original", original);
    const PrivateRow *row = scan.next();
    const std::optional<LoadId> load = row != nullptr ? row->int64_or_none("load_id") : std::nullopt;
    scan.close();
    return load;
}

void forget_repeats(const History &history, LoadId load) {
    remove_all(scan_repeats(history, "original", load));
    remove_all(scan_repeats(history, "load_id", load, "repeats_by_load"));
}

} // namespace hevo
