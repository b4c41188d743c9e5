#include "pg/leaf_reader.h"

#include "pg/memory.h"

extern "C" {
#include "storage/predicate.h"
}

namespace hevo {

BTScanInsert LeafReader::make_key() const {
    BTScanInsert key = _bt_mkscankey(index_, nullptr);
    _bt_metaversion(index_, &key->heapkeyspace, &key->allequalimage);
    for (int column = 0; column < IndexRelationGetNumberOfKeyAttributes(index_); column++)
        key->scankeys[column].sk_flags &= ~SK_ISNULL;
    return key;
}

bool LeafReader::seek(BTScanInsert key) {
    pgstat_count_index_scan(index_);
    descend(key);
    if (!BufferIsValid(buffer_)) {
        // There is no page for SERIALIZABLE to lock, and a first row may arrive before the whole index is locked.
        PredicateLockRelation(index_, snapshot_);
        descend(key);
    }
    if (BufferIsValid(buffer_))
        find_place(key);
    return BufferIsValid(buffer_);
}

// The place is usually on the same leaf as the last, or under the same parent.
bool LeafReader::seek_ahead(BTScanInsert key) {
    buffer_ = _bt_getbuf(index_, last_leaf_, BT_READ);
    if (belongs_further_right(key)) {
        if (BlockNumberIsValid(last_parent_))
            move_to(last_parent_);
        if (P_ISLEAF(links()) || P_IGNORE(links()) || belongs_further_right(key)) {
            release();
            return seek(key);
        }
        move_to(BTreeTupleGetDownLink(entry(OffsetNumberPrev(search_page(key)))));
        while (belongs_further_right(key))
            move_to(links()->btpo_next);
    }
    find_place(key);
    return true;
}

// The last leaf is the wrong one only for a key that is before all its entries.
bool LeafReader::seek_near(BTScanInsert key) {
    if (BlockNumberIsValid(last_leaf_) && seek_ahead(key)) {
        if (preceding() != nullptr)
            return true;
        release();
    }
    return seek(key);
}

void LeafReader::release() {
    _bt_relbuf(index_, std::exchange(buffer_, InvalidBuffer));
}

IndexTuple LeafReader::following(BTScanInsert key) {
    while (place_ > PageGetMaxOffsetNumber(page())) {
        if (P_RIGHTMOST(links()))
            return nullptr;
        do
            move_to(links()->btpo_next);
        while (P_IGNORE(links()));
        find_place(key);
    }
    return entry(place_);
}

IndexTuple LeafReader::preceding() const {
    return place_ > P_FIRSTDATAKEY(links()) ? entry(OffsetNumberPrev(place_)) : nullptr;
}

bool LeafReader::may_have_entries_up_to(BTScanInsert key) const {
    return place_ <= PageGetMaxOffsetNumber(page()) ? is_past(key, place_) : belongs_further_right(key);
}

LeafReader::Run LeafReader::run_of(BTScanInsert key, ScanDirection direction) const {
    const bool is_forward = ScanDirectionIsForward(direction);
    const int first = P_FIRSTDATAKEY(links());
    const int last = PageGetMaxOffsetNumber(page());
    Run run;
    for (int offset = is_forward ? place_ : place_ - 1; run.count < static_cast<int>(run.rows.size());
         offset += is_forward ? 1 : -1) {
        const bool is_on_leaf = offset >= first && offset <= last;
        run.is_whole = is_on_leaf ? compare(key, offset) != 0 : is_forward && P_RIGHTMOST(links());
        if (run.is_whole || !is_on_leaf || BTreeTupleIsPosting(entry(offset)))
            break;
        run.rows[run.count++] = entry(offset)->t_tid;
    }
    return run;
}

IndexTuple LeafReader::entry(OffsetNumber offset) const {
    return reinterpret_cast<IndexTuple>(PageGetItem(page(), PageGetItemId(page(), offset)));
}

bool LeafReader::belongs_further_right(BTScanInsert key) const {
    return !P_RIGHTMOST(links()) && (P_IGNORE(links()) || is_past(key, P_HIKEY));
}

void LeafReader::descend(BTScanInsert key) {
    BTStack parents = compat::search_btree(table_, index_, key, &buffer_, snapshot_);
    last_parent_ = parents != nullptr ? parents->bts_blkno : InvalidBlockNumber;
    _bt_freestack(parents);
}

void LeafReader::move_to(BlockNumber block) {
    _bt_unlockbuf(index_, buffer_);
    buffer_ = ReleaseAndReadBuffer(buffer_, index_, block);
    // Both ends of the page are wanted next, and would otherwise come from memory one after the other.
    prefetch_row(page());
    __builtin_prefetch(page() + BLCKSZ - 1);
    _bt_lockbuf(index_, buffer_, BT_READ);
    _bt_checkpage(index_, buffer_);
    compat::check_snapshot_age(snapshot_, index_, page());
}

// The first entry that the key is not past.
OffsetNumber LeafReader::search_page(BTScanInsert key) const {
    int low = P_FIRSTDATAKEY(links());
    int high = PageGetMaxOffsetNumber(page()) + 1;
    constexpr int kPrefetched = 64;
    const int stride = (high - low) / kPrefetched + 1;
    for (int offset = low; offset < high; offset += stride)
        __builtin_prefetch(entry(offset));
    while (low < high) {
        const int middle = (low + high) / 2;
        if (is_past(key, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void LeafReader::find_place(BTScanInsert key) {
    last_leaf_ = BufferGetBlockNumber(buffer_);
    compat::check_snapshot_age(snapshot_, index_, page());
    PredicateLockPage(index_, last_leaf_, snapshot_);
    place_ = search_page(key);
}

bool fetch_indexed_row(Relation index, IndexFetchTableData *heap, ItemPointerData row, Snapshot snapshot,
                       TupleTableSlot *slot) {
    bool has_more = false;
    pgstat_count_index_tuples(index, 1);
    if (!table_index_fetch_tuple(heap, &row, snapshot, slot, &has_more, nullptr))
        return false;
    pgstat_count_heap_fetch(index);
    return true;
}

} // namespace hevo
