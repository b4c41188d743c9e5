// One history's part of a flush: from the pending changes of its tables to one event for each record.
#pragma once

#include "engine/locks.h"
#include "engine/merge.h"
#include "sources/tracking/live_table.h"

namespace hevo {

class Recording {
public:
    // Takes what is due of the tables, which all feed one history.
    explicit Recording(Span<PendingChanges *> tables);

    bool is_large() const;
    // `large_recordings` share the memory for sorting. Returns nullptr if there is nothing to write.
    const History *read_and_lock(int large_recordings);
    void write(Time moment);

private:
    // What a row or a key says about its record. Of several, the strongest counts, and of equals the last.
    enum class Evidence {
        Active,   // the history has the record, so it is deleted unless a table has it too
        Departed, // a row has left the key
        Found,    // a table has the row, which the transaction may not have written
        Written,
    };

    struct Table {
        PendingChanges *changes;
        Due due;
        Relation live = nullptr; // unless it is retired, or only its triggers have changed
        Oid role = InvalidOid;
        ChangedRows *rows = nullptr;
        LiveDecoder *decoder = nullptr;
        Tuplestorestate *doubtful_keys = nullptr;
    };

    void open(Table &table);
    void read_changes(Table &table);
    void read_doubtful_keys(const Table &table);
    void reread();
    void reread_table(Oid live, const Write &write);
    void add_active_records(const char *actor);
    void add_rows(Source &rows, LiveDecoder &decoder, Evidence evidence);
    void add(Event event, Evidence evidence);

    Event &strongest(SortedEvents &events) const;
    void merge_record(SortedEvents &events, Timeline &timeline, HistoryStore &store, Time time) const;
    void update_coverage(Time moment) const;

    Span<Table> tables_;
    Oid history_table_;
    bool must_reread_ = false;
    const char *last_actor_ = "";
    Oid role_ = InvalidOid;      // writes the history
    Oid requester_ = InvalidOid; // rereads the tables that the history's owner does not own

    const History *history_ = nullptr;
    std::array<Relation, 2> held_open_{};
    Progress progress_;
    SortedEvents *events_ = nullptr;
    KeyLocks *locks_ = nullptr;
    Time started_at_ = GetCurrentTimestamp();
    Time place_ = started_at_; // orders the events until they get their time
    int scan_ = 0;             // counts the scans of rows
};

} // namespace hevo
