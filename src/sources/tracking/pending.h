// What a transaction has done to a tracked table, set aside until it is recorded. recorder.h has the whole account.
#pragma once

#include "catalog/trackings.h"
#include "pg/scratch_log.h"

namespace hevo {

// One entry of a table's pending changes. What it points to lasts until the next.
struct PendingChange {
    enum class Kind : char {
        Row,       // a row was written at this place
        Departure, // a row with this key was deleted, or took another key
    };

    // A partition, or the table itself, and the file that held its rows.
    struct Leaf {
        Oid table = InvalidOid;
        Oid storage = InvalidOid;

        static Leaf of(Relation table) { return {RelationGetRelid(table), table->rd_rel->relfilenode}; }
        bool operator==(const Leaf &other) const { return table == other.table && storage == other.storage; }
    };

    struct KeyPart {
        Oid type;
        Datum value;
    };

    Kind kind = Kind::Row;
    const char *actor = nullptr;
    Leaf leaf;
    ItemPointerData place{};
    Span<const KeyPart> key; // in the order of the history's
};

// What a flush must do for a table.
struct Due {
    int64 from = 0; // the part of the log to read
    int64 to = 0;
    int64 changes = 0;
    Oid writer = InvalidOid; // the role to record them as; InvalidOid for the table's owner
    bool must_reread = false;
    bool is_catching_up = false; // what the rereading finds need not be this transaction's work
    bool is_retired = false;
    bool triggers_changed = false;

    bool is_any() const { return changes > 0 || must_reread || triggers_changed; }
};

class PendingChanges {
public:
    // Lasts until the transaction ends.
    static PendingChanges &of(const Tracking &tracking);
    static Span<PendingChanges *> all();

    explicit PendingChanges(const Tracking &tracking);

    const Tracking &tracking() const { return tracking_; }
    // Whether there has been DDL anywhere since the first change, so that either table may be gone.
    bool may_be_outdated() const;

    // Comes before each row or departure, or series of them. The actor is the present one.
    void begin_write(Oid writer);
    void add_row(Relation leaf, const ItemPointerData &place);
    // `key` has the positions of the key's columns in the row.
    void add_departure(TupleTableSlot *row, Span<const int> key);
    // The leaf is losing all its rows, whose departures have been added. The places of its earlier rows mean nothing.
    void note_emptied(Oid leaf);
    // Whether it was emptied after the last row was added to any leaf.
    bool ends_emptied(Oid leaf) const;

    // Where a table and its history have different owners, reading the one into the other may run code of both. So it
    // is done as the role that asks for it, as a write is. InvalidOid stands for the table's owner.
    void reread(Oid requester = InvalidOid);
    void catch_up(Oid requester = InvalidOid);
    void retire(Oid requester);
    void note_trigger_change();

    const Due &due() const { return state_.due; }
    // What is due counts as recorded from now on, unless the present subtransaction is rolled back.
    Due take();
    // Returns the actor of the last write or request.
    const char *read(const Due &due, Callback<const PendingChange &> visit);

    // A subtransaction's abort takes back what it added, and makes due again what it took.
    void end_subtransaction(SubTransactionId ended, SubTransactionId parent, bool is_committed);
    void close() { log_.close(); }
    static void forget_all();

private:
    enum class Tag : char { Row, Departure, Leaf, Actor };

    struct Emptied {
        Oid leaf;
        int64 position;
    };

    struct State {
        Due due;
        int emptied = 0; // how many of emptied_ count
        int64 last_row_end = 0;
    };

    // The state before a subtransaction first changed it.
    struct Savepoint {
        SubTransactionId subtransaction;
        State state;
    };

    State &state_to_change();
    void append(Tag tag, const void *bytes, int size);
    void forget_repeated_values();
    int64 last_emptied_at(Oid leaf) const;
    Span<const PendingChange::KeyPart> read_key(int64 &position);

    Tracking tracking_;
    uint64 catalog_changes_;
    ScratchLog log_;
    State state_;
    Vector<Savepoint> savepoints_ = make_vector<Savepoint>();
    Vector<Emptied> emptied_ = make_vector<Emptied>();

    // The log names these only where they change.
    PendingChange::Leaf leaf_;
    StringInfoData actor_setting_{};
    Oid session_user_ = InvalidOid;
};

// The next flush compares the whole table with its history, and records what differs.
inline void reread_at_flush(const Tracking &tracking, Oid requester = InvalidOid) {
    PendingChanges::of(tracking).reread(requester);
}

// The table no longer feeds the history, and its pending changes are void. The next flush closes each record that no
// other table has, among those that the history tracks by then.
inline void retire_at_flush(const Tracking &tracking, Oid requester) {
    PendingChanges::of(tracking).retire(requester);
}

} // namespace hevo
