#include "catalog/erasures.h"

#include "catalog/ids.h"
#include "catalog/tables.h"
#include "pg/scan.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

uint32 prefix_of(Datum digest) {
    uint32 prefix = 0;
    for (const char byte : view_of(digest).substr(0, sizeof(prefix)))
        prefix = prefix << BITS_PER_BYTE | static_cast<uint8>(byte);
    return prefix;
}

// One search takes about as long as reading a tenth of a page.
bool is_worth_summarizing(int64 searches) {
    constexpr int kSearchesPerPage = 10;
    constexpr int kSearchesBetweenChecks = 100;
    if (searches % kSearchesBetweenChecks != 0)
        return false;
    return static_cast<uint64>(searches / kSearchesPerPage) * BLCKSZ >= stored_size(private_table("erasures"));
}

} // namespace

bool Erasures::look_up(const Cell *record, Time time) {
    const Datum digest = record_digest(history_, record);
    if (prefixes_ && !std::binary_search(prefixes_->begin(), prefixes_->end(), prefix_of(digest)))
        return false;

    PrivateScan scan("erasures", {{"history", F_UUID_EQ, history_.id_datum()}, {"digest", F_BYTEAEQ, digest}});
    const PrivateRow *row = scan.next();
    const bool is_covered = row != nullptr && time <= DatumGetTimestampTz(row->get("until"));
    if (!prefixes_ && is_worth_summarizing(++searches_))
        summarize();
    scan.close();
    return is_covered;
}

void Erasures::summarize() {
    Vector<uint32> prefixes = in_context(context_, make_vector<uint32>);
    Time newest = kDawn;
    PrivateScan scan("erasures", {{"history", F_UUID_EQ, history_.id_datum()}});
    while (const PrivateRow *row = scan.next()) {
        prefixes.push(prefix_of(row->get("digest")));
        newest = std::max(newest, DatumGetTimestampTz(row->get("until")));
    }
    scan.close();
    prefixes_ = prefixes;
    newest_ = newest;
}

} // namespace hevo
