// Receives the changes from the slot, and loads them: many whole transactions of the source in one of ours.
#pragma once

#include "sources/following/change_batch.h"
#include "sources/following/commit_clock.h"

namespace hevo {

class Stream {
public:
    // Why a load has ended. The stream can go on only after Reached or CopyIsDue.
    struct End {
        enum class Cause {
            Reached,        // the position or the time
            CopyIsDue,      // a change told too little
            CatalogIsOld,   // a change came from after DDL that the catalog does not show
            MigrationIsDue, // a change came from after the migration that the table awaits
            TableIsStopped, // a change came from after a migration that the table has a problem with
            NotReceived,    // the next transaction cannot be received
            NotLoaded,      // or cannot be loaded; the table may be unknown
        };

        Cause cause = Cause::Reached;
        const FollowedTable *table = nullptr;
        ErrorData *error = nullptr; // for NotReceived and NotLoaded
    };

    // Begins at the follow's checkpoint, on a replication connection that is open. The tables are of that catalog.
    Stream(Connection &connection, Follow &follow, const SourceCatalog &catalog, Span<FollowedTable> tables);

    // Loads the transactions that committed before the position, and no other.
    End load_up_to(XLogRecPtr position) { return load(position, DT_NOEND); }
    // Loads changes as they come.
    End load_until(TimestampTz time) { return load(kEndOfLog, time); }
    // Tells what time it is in the source once the stream has come this far.
    void expect(const SourceMoment &moment) { expected_ = moment; }
    // Closes the connection.
    void finish();

private:
    static constexpr XLogRecPtr kEndOfLog = PG_UINT64_MAX;

    // Where the changes of a table or a partition go.
    struct Route {
        Oid relation;
        ChangeBatch *batch; // nullptr if they are skipped
        int layout;
    };

    // The source's transaction that is being received.
    struct Transaction {
        uint64 id;
        CommitClock::Commit commit;
        int64 sequence;           // of its last change
        std::optional<Time> time; // from its first change that is to be loaded
    };

    End load(XLogRecPtr target, TimestampTz deadline);
    bool gather(XLogRecPtr target, TimestampTz deadline);
    void receive(TimestampTz until);
    void handle_keepalive(StringInfo message);
    void handle_output(StringInfo message);
    void handle_begin(StringInfo message, TimestampTz sent_at);
    void handle_commit(StringInfo message);
    void handle_relation(StringInfo message);
    void handle_row(Oid relation, Oid described, std::string_view whole);
    void handle_truncate(StringInfo message, std::string_view whole);
    ChangeBatch *batch_for(Oid relation) const;
    const Route &route_of(Oid relation) const;
    Transaction &transaction();
    Time time_for(const CommitClock::Commit &commit);
    void add_change(const Route &route, std::string_view message);
    void advance_to(XLogRecPtr position);
    void commit();
    void load_transactions();
    void send_status(bool wants_answer);

    Connection &connection_;
    Follow &follow_;
    const SourceCatalog &catalog_;
    MemoryContext context_ = CurrentMemoryContext;
    MemoryContext scratch_ = new_context("hevo stream");
    Vector<ChangeBatch> batches_ = make_vector<ChangeBatch>();
    HTAB *routes_;
    SourceMoment expected_;

    Checkpoint received_; // as of the last whole transaction
    // What received_ was after each transaction whose changes are yet to be loaded.
    Vector<Checkpoint> unloaded_ = make_vector<Checkpoint>();
    TimestampTz commit_due_;       // when received_ is to be stored
    TimestampTz next_load_at_ = 0; // at the earliest
    int gather_milliseconds_ = 0;  // how long a change may wait for others

    std::optional<Transaction> transaction_;
    Oid just_described_ = InvalidOid; // the relation, if the last message described one

    CommitClock clock_;
    int64 source_clock_lead_ = PG_INT64_MIN; // how far it is ahead of our clock, at the least
    int pauses_for_clock_ = 0;

    End end_;
    bool is_broken_ = false; // by an error while receiving
};

} // namespace hevo
