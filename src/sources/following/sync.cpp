#include "sources/following/sync.h"

#include "sources/following/copy.h"
#include "sources/following/slot.h"
#include "sources/following/stream.h"

namespace hevo {
namespace {

// How often a running sync looks for what only the source's catalog tells.
constexpr int kCatalogMilliseconds = 2000;
constexpr int kBetweenRoundsMilliseconds = 10;
// DDL in the source can spoil every attempt, as where a table is truncated all the time.
constexpr int kMostCopyAttempts = 3;

void warn_of_former_slot(const Follow &follow) {
    ereport(WARNING,
            errmsg("slot \"%s\" of server \"%s\" is left to the database that this one is a copy of", follow.slot,
                   follow.server),
            errhint("If that database is gone, the slot only fills the source's disk. Then run SELECT "
                    "pg_drop_replication_slot(%s) in the source.",
                    quote_literal_cstr(follow.slot)));
}

class Sync {
public:
    Sync(Follow &follow, std::optional<TimestampTz> until, bool recopy)
        : follow_(follow), until_(until), recopy_(recopy) {}

    void run();
    void disconnect();

private:
    bool run_round();
    const char *find_gap(const char *slot, const SourceMoment &moment);
    void check_slot(const SourceMoment &moment);
    Stream &stream();
    void finish_stream();
    bool copy_tables();
    void postpone_copies();
    Time time_for_copy(Span<FollowedTable *const> tables, Time clock);
    bool linger();

    Follow &follow_;
    std::optional<TimestampTz> until_;
    bool recopy_;
    bool has_warned_ = false;
    int copy_attempts_ = 0;
    MemoryContext context_ = CurrentMemoryContext;
    Login login_;
    Connection queries_{Connection::Kind::Plain};
    Connection changes_{Connection::Kind::Replication, &queries_};
    Connection copies_{Connection::Kind::Replication, &queries_};

    // These last for a round.
    SourceCatalog catalog_;
    Span<FollowedTable> tables_;
    Stream *stream_ = nullptr;
};

void Sync::run() {
    in_transaction([&] { login_ = login_for(follow_.server); });
    queries_.open(login_);
    check_source(queries_);
    MemoryContext round = new_context("hevo sync round");
    for (bool is_done = false; !is_done; MemoryContextReset(round))
        in_context(round, [&] {
            is_done = run_round();
            finish_stream();
            copies_.close();
            if (!is_done)
                pause_for(kBetweenRoundsMilliseconds);
        });
}

void Sync::disconnect() {
    for (Connection *connection : {&changes_, &copies_, &queries_})
        connection->close();
}

// Returns false if another is needed.
bool Sync::run_round() {
    // In this order, all that the catalog shows lies before the moment.
    catalog_ = read_source_catalog(queries_, follow_.publication);
    const SourceMoment moment = read_source_moment(queries_);
    if (!catalog_.publishes_all_changes && !std::exchange(has_warned_, true))
        ereport(WARNING, errmsg("publication \"%s\" leaves out inserts, updates or deletes", follow_.publication),
                errdetail("The histories will differ from the tables."));
    check_slot(moment);
    in_transaction([&] {
        follow_.reconcile(catalog_, std::exchange(recopy_, false));
        tables_ = follow_.read_tables();
    });

    if (follow_.checkpoint.position != InvalidXLogRecPtr) {
        stream().expect(moment);
        if (stream().load_up_to(moment.position) != Stream::End::Reached)
            return false;
    }
    in_transaction([&] { follow_.settle(); });
    for (FollowedTable &table : tables_)
        table.is_streamed &= !table.is_leaving;
    if (++copy_attempts_ > kMostCopyAttempts && follow_.checkpoint.position != InvalidXLogRecPtr)
        postpone_copies();
    else if (!copy_tables())
        return false;
    copy_attempts_ = 0;
    for (const FollowedTable &table : tables_)
        if (!table.problem.is_null())
            table.raise_problem();
    return !until_ || linger();
}

// Why the slot cannot bring the changes since the checkpoint, or nullptr.
const char *Sync::find_gap(const char *slot, const SourceMoment &moment) {
    if (!same_name(follow_.slot, slot))
        return "this database is a copy";
    if (!same_name(follow_.origin, catalog_.origin))
        return "the source or its publication was replaced";
    if (follow_.checkpoint.position > moment.position)
        return "the source went back in time";
    return find_slot_fault(queries_, slot, follow_.checkpoint.position);
}

// Leaves the follow with a slot that it can go on with, or else with no slot and no position.
void Sync::check_slot(const SourceMoment &moment) {
    const char *slot = slot_name_for(follow_.id);
    const char *gap = nullptr;
    if (follow_.checkpoint.position != InvalidXLogRecPtr && (gap = find_gap(slot, moment)) == nullptr)
        return;
    if (follow_.slot != nullptr && !same_name(follow_.slot, slot))
        warn_of_former_slot(follow_);
    if (gap != nullptr)
        ereport(WARNING, errmsg("the histories of follow \"%s\" have a gap: %s", follow_.name, gap),
                errdetail("The tables are copied again. The states that they had since %s are lost.",
                          c_string(printed(TimestampTzGetDatum(follow_.checkpoint.source_time), TIMESTAMPTZOID))));
    in_transaction([&] {
        follow_.start_over(MemoryContextStrdup(context_, slot), MemoryContextStrdup(context_, catalog_.origin), gap);
    });
    drop_slot(queries_, slot);
}

Stream &Sync::stream() {
    if (stream_ == nullptr) {
        find_slot_fault(queries_, follow_.slot, follow_.checkpoint.position); // waits for our last stream to end
        changes_.open(login_);
        stream_ = make<Stream>(changes_, follow_, catalog_, tables_);
    }
    return *stream_;
}

void Sync::finish_stream() {
    if (stream_ != nullptr)
        std::exchange(stream_, nullptr)->finish();
}

// Also makes the slot, if that is due. Returns false if the catalog has changed meanwhile.
bool Sync::copy_tables() {
    Vector<FollowedTable *> due = make_vector<FollowedTable *>();
    for (FollowedTable &table : tables_)
        if (table.is_due_for_copy())
            due.push(&table);
    Checkpoint &checkpoint = follow_.checkpoint;
    const bool has_slot = checkpoint.position != InvalidXLogRecPtr;
    if (has_slot && due.empty())
        return true;

    // What the stream has heard of beyond the checkpoint was flushed before now, so the snapshot comes after it.
    copies_.open(login_);
    const XLogRecPtr position = begin_snapshot(copies_, has_slot ? nullptr : follow_.slot);
    const Time clock = read_source_clock(copies_);
    if (!has_slot) {
        checkpoint.position = position;
        checkpoint.source_time = clock;
        in_transaction([&] { follow_.store_checkpoint(); });
    }

    // A table that is rewritten after the snapshot was taken looks empty to it.
    if (!std::all_of(due.begin(), due.end(), [&](FollowedTable *table) { return lock_source_table(copies_, *table); }))
        return false;
    const SourceCatalog locked = read_source_catalog(copies_, follow_.publication);
    const int outdated = due.remove_if([&](const FollowedTable *table) {
        return !same_name(locked.description_of(table->relation), catalog_.description_of(table->relation));
    });
    if (has_slot) {
        stream().expect({position, clock});
        if (stream().load_up_to(position) != Stream::End::Reached)
            return false;
    }
    finish_stream();

    const Time at = time_for_copy(due, clock);
    checkpoint.earliest = at + kMillisecond; // a snapshot comes after all changes of its millisecond
    for (FollowedTable *table : due) {
        if (table->is_streamed)
            ereport(NOTICE, errmsg("copying table %s again: %s", table->name, table->copy_reason));
        MemoryContext work = new_context("hevo copy");
        in_context(work, [&] {
            in_transaction([&] {
                copy_table(copies_, follow_, *table, at);
                follow_.note_copied(*table);
                follow_.store_checkpoint();
            });
        });
        MemoryContextDelete(work);
    }
    copies_.close();
    return outdated == 0 &&
           std::none_of(tables_.begin(), tables_.end(), [](const FollowedTable &one) { return one.is_due_for_copy(); });
}

// Only for this round: the stored reasons stay.
void Sync::postpone_copies() {
    for (FollowedTable &table : tables_)
        if (table.is_due_for_copy()) {
            ereport(WARNING, errmsg("table %s is still to be copied: %s", table.name, table.copy_reason),
                    errdetail("The source's tables were truncated or altered during each attempt."),
                    errhint("The next sync tries again. Take a table that is never at rest out of the publication."));
            table.copy_reason = nullptr;
        }
}

Time Sync::time_for_copy(Span<FollowedTable *const> tables, Time clock) {
    Time at = std::max(clock, follow_.checkpoint.earliest);
    in_transaction([&] {
        for (const FollowedTable *table : tables)
            if (!table->is_streamed)
                at = std::max(at, latest_time_in(table->history) + kMillisecond);
    });
    return millisecond_of(at);
}

// Returns false if the catalog has changed, or a table must be copied.
bool Sync::linger() {
    MemoryContext look = new_context("hevo look at the catalog");
    while (GetCurrentTimestamp() < *until_) {
        const TimestampTz next_look = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kCatalogMilliseconds);
        if (stream().load_until(std::min(*until_, next_look)) != Stream::End::Reached)
            return false;
        SourceMoment moment;
        const bool is_same = in_context(look, [&] {
            const bool same = read_source_catalog(queries_, follow_.publication).equals(catalog_);
            moment = read_source_moment(queries_);
            return same;
        });
        MemoryContextReset(look);
        stream().expect(moment);
        if (!is_same)
            return false;
    }
    return std::none_of(tables_.begin(), tables_.end(), [](const FollowedTable &one) { return one.is_due_for_copy(); });
}

} // namespace

void sync(const char *name, std::optional<TimestampTz> until, bool recopy) {
    Follow follow = Follow::lock(name);
    Sync &work = *make<Sync>(follow, until, recopy);
    run_then([&] { work.run(); }, [&] { work.disconnect(); });
    follow.unlock();
}

void unfollow(const char *name) {
    const Follow follow = Follow::lock(name);
    Connection &source = *make<Connection>(Connection::Kind::Plain);
    const auto drop_own_slot = [&] {
        source.open(login_for(follow.server));
        drop_slot(source, follow.slot);
    };
    in_transaction([&] {
        if (follow.slot != nullptr && !same_name(follow.slot, slot_name_for(follow.id)))
            warn_of_former_slot(follow);
        else if (follow.slot != nullptr && server_exists(follow.server))
            run_then(drop_own_slot, [&] { source.close(); });
        else if (follow.slot != nullptr)
            ereport(WARNING,
                    errmsg("slot \"%s\" was not dropped, as server \"%s\" is gone", follow.slot, follow.server),
                    errhint("If the source still exists, run SELECT pg_drop_replication_slot(%s) there.",
                            quote_literal_cstr(follow.slot)));
        follow.remove();
    });
    follow.unlock();
}

} // namespace hevo
