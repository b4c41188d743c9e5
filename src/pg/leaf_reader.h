// Finds a place among the entries of a B-tree.
//
// An index scan descends from the root for each search, and then tests every entry up to the end of the leaf. Where
// only the entry next to that place is wanted, this is several times faster. It only moves right or down, which is
// safe under concurrent splits and deletions for as long as the snapshot is held.
#pragma once

#include "pg/server.h"

namespace hevo {

class LeafReader {
public:
    LeafReader(Relation table, Relation index, Snapshot snapshot) : table_(table), index_(index), snapshot_(snapshot) {}

    // The caller sets its arguments, none of which may be NULL, and how many there are.
    BTScanInsert make_key() const;

    // The place is before the first entry that is greater than the key, or without `nextkey` that is not less.
    // These lock its leaf until release(). They return false if the index is empty.
    bool seek(BTScanInsert key);
    bool seek_ahead(BTScanInsert key); // the key is no less than that of the search before
    bool seek_near(BTScanInsert key);  // any key; fastest if it is a little greater than that of the search before
    void release();

    // Goes on to later leaves until there is an entry after the place. nullptr at the end of the index.
    IndexTuple following(BTScanInsert key);
    // nullptr if the place is at the start of its leaf.
    IndexTuple preceding() const;

    // Whether the entry begins with the key's columns. It must exist.
    bool following_matches(BTScanInsert key) const { return compare(key, place_) == 0; }
    bool preceding_matches(BTScanInsert key) const { return compare(key, OffsetNumberPrev(place_)) == 0; }
    // False if it is certain that every entry after the place is greater than the key.
    bool may_have_entries_up_to(BTScanInsert key) const;

    // The rows that the first few entries on one side of the place point to, while those begin with the key's columns.
    struct Run {
        std::array<ItemPointerData, 4> rows;
        int count = 0;
        bool is_whole = false; // it is certain that there is no other such entry
    };
    Run run_of(BTScanInsert key, ScanDirection direction) const;

private:
    Page page() const { return BufferGetPage(buffer_); }
    BTPageOpaque links() const { return BTPageGetOpaque(page()); }
    IndexTuple entry(OffsetNumber offset) const;
    int compare(BTScanInsert key, OffsetNumber offset) const { return _bt_compare(index_, key, page(), offset); }
    bool is_past(BTScanInsert key, OffsetNumber offset) const { return compare(key, offset) >= (key->nextkey ? 0 : 1); }
    bool belongs_further_right(BTScanInsert key) const;
    void descend(BTScanInsert key);
    void move_to(BlockNumber block);
    OffsetNumber search_page(BTScanInsert key) const;
    void find_place(BTScanInsert key);

    Relation table_;
    Relation index_;
    Snapshot snapshot_;
    Buffer buffer_ = InvalidBuffer;
    BlockNumber last_leaf_ = InvalidBlockNumber;
    BlockNumber last_parent_ = InvalidBlockNumber;
    OffsetNumber place_ = InvalidOffsetNumber;
};

// Fetches the row that an entry points to, as an index scan would. Returns false if it is not visible.
bool fetch_indexed_row(Relation index, IndexFetchTableData *heap, ItemPointerData row, Snapshot snapshot,
                       TupleTableSlot *slot);

} // namespace hevo
