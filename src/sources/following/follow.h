// What this database stores about a follow and its tables: see extension/install/before_4_following.sql.
#pragma once

#include "pg/json.h"
#include "sources/following/source_catalog.h"

#include "core/event.h"

namespace hevo {

// Runs the work, and commits it so that it outlasts a crash. Between two of these no snapshot and no lock is held. The
// caller has connected to SPI as a procedure that may commit.
void in_transaction(Work work);

struct FollowedColumn {
    const char *name;
    Oid type; // in the source
    int32 typmod;
    Names former_names;
    bool is_published;
    Oid local_type; // with the same text form
    int32 local_typmod;
    int place; // its Column::number in the history, or -1

    bool was_named(const char *other) const;
};

struct FollowedTable {
    Oid relation;
    const char *name; // in the source, qualified and quoted
    Oid history;
    bool is_streamed;        // its changes are loaded
    bool is_leaving;         // it is no longer published as it was described
    const char *copy_reason; // nullptr unless it must be copied
    Json problem;            // null unless it stops the sync
    Span<FollowedColumn> columns;
    bool keeps_order;
    Span<Names> keys; // the primary key and the replica identity
    bool has_deferrable_key;
    Span<Oid> parts;         // it and its partitions
    Span<Oid> earlier_parts; // also those that changes not yet loaded may name
    Span<Oid> leaves;
    Names rows_from;

    bool is_due_for_copy() const { return copy_reason != nullptr && problem.is_null() && !is_leaving; }
    [[noreturn]] void raise_problem() const;
};

// How far a follow has come. It is stored in the transaction that loads the changes before it.
struct Checkpoint {
    XLogRecPtr position = InvalidXLogRecPtr; // all that committed before it is loaded
    Time earliest = kDawn;                   // no later change gets a time before this
    int64 sequence = 0;                      // of the last change
    Time source_time = kDawn;
};

// But for the first two, each method runs inside in_transaction().
class Follow {
public:
    // Takes a lock that outlasts commits, until unlock() or an error. Raises an error if another session has it.
    static Follow lock(const char *name);
    void unlock() const;

    // Forgets the position, so that a slot of this name is due. With a `gap`, the tables must be copied again.
    void start_over(const char *new_slot, const char *new_origin, const char *gap);
    // Makes and alters histories to match the catalog.
    void reconcile(const SourceCatalog &catalog, bool recopy) const;
    // Comes once the changes from before that catalog are loaded.
    void settle() const;
    Span<FollowedTable> read_tables() const;

    void store_checkpoint() const;
    void ask_for_copy(FollowedTable &table, const char *reason) const;
    void note_copied(FollowedTable &table) const;
    void remove() const;

    const char *id;
    const char *name;
    const char *server;
    const char *publication;
    const char *slot;   // nullptr before the first sync
    const char *origin; // the same
    Checkpoint checkpoint;
};

// Of all that a history knows, or kDawn.
Time latest_time_in(Oid history);
// Whether the load that this transaction has made is all that a history has, as after a TRUNCATE.
bool has_only_one_load(Oid history);

} // namespace hevo
