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

void warn_of_gap(const Follow &follow, const char *subject, const char *cause) {
    ereport(WARNING, errmsg("%s a gap: %s", subject, cause),
            errdetail("A copy mends the present. The states since %s are lost.",
                      c_string(printed(TimestampTzGetDatum(follow.checkpoint.source_time), TIMESTAMPTZOID))));
}

class Sync {
public:
    Sync(Follow &follow, std::optional<TimestampTz> until, bool recopy)
        : follow_(follow), until_(until), is_recopy_due_(recopy), may_give_up_changes_(recopy) {}

    void run();
    void disconnect();

private:
    bool run_round();
    const char *find_gap(const char *slot, const SourceMoment &moment, int64 timeline);
    void check_slot(const SourceMoment &moment);
    void reconcile();
    bool catch_up(const SourceMoment &moment);
    void settle(const SourceMoment &moment);
    Time take_millisecond(Time clock);
    Stream &stream();
    void finish_stream();
    bool has_reached(const Stream::End &end);
    void give_up_changes(const FollowedTable *table, ErrorData *error);
    [[noreturn]] void stop(const FollowedTable *table, ErrorData *error) const;
    bool copy_tables();
    void copy(FollowedTable &table, Time at);
    void postpone_copies();
    bool is_copy_due() const;
    bool linger();

    Follow &follow_;
    std::optional<TimestampTz> until_;
    bool is_recopy_due_;
    bool may_give_up_changes_;
    const char *gap_ = nullptr; // why the slot is of no more use, where the stream has found that out
    int copy_attempts_ = 0;
    Vector<Oid> ready_ = make_vector<Oid>(); // the tables whose migrations the stream has come to
    MemoryContext context_ = CurrentMemoryContext;
    Login login_;
    Connection queries_{Connection::Kind::Plain};
    Connection changes_{Connection::Kind::Replication, &queries_};
    Connection copies_{Connection::Kind::Replication, &queries_};

    // These last for a round.
    SourceCatalog catalog_;
    Span<FollowedTable> tables_;
    Stream *stream_ = nullptr;
    const FollowedTable *postponed_ = nullptr; // as it was while its copy was due
};

void Sync::run() {
    in_transaction([&] { login_ = login_for(follow_.server); });
    queries_.open(login_);
    check_source(queries_);
    MemoryContext round = new_context("hevo sync round");
    for (bool is_done = false; !is_done;) {
        MemoryContextReset(round);
        in_context(round, [&] {
            is_done = run_round();
            finish_stream();
            copies_.close();
            if (!is_done)
                pause_for(kBetweenRoundsMilliseconds);
        });
    }
    release_log(queries_, follow_.slot);
    if (postponed_ != nullptr)
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("table %s is still to be copied: %s", postponed_->name, postponed_->copy_reason),
                errdetail("The source's tables were truncated or altered during each attempt. All changes are loaded."),
                errhint("Call hevo.sync again. Take a table that is never at rest out of the publication."));
}

void Sync::disconnect() {
    for (Connection *connection : {&changes_, &copies_, &queries_})
        connection->close();
}

// Returns false if another round is needed.
bool Sync::run_round() {
    // In this order, all that the catalog shows lies before the moment.
    catalog_ = read_source_catalog(queries_, follow_.publication);
    const SourceMoment moment = read_source_moment(queries_);
    postponed_ = nullptr;
    check_slot(moment);
    reconcile();
    if (follow_.checkpoint.position != InvalidXLogRecPtr && !catch_up(moment))
        return false;
    settle(moment);
    if (++copy_attempts_ > kMostCopyAttempts && follow_.checkpoint.position != InvalidXLogRecPtr)
        postpone_copies();
    else if (!copy_tables())
        return false;
    copy_attempts_ = 0;
    may_give_up_changes_ = false;
    for (const FollowedTable &table : tables_)
        if (!table.problem.is_null())
            table.raise_problem();
    return !until_ || linger();
}

// Why the slot cannot bring the changes since the checkpoint, or nullptr.
const char *Sync::find_gap(const char *slot, const SourceMoment &moment, int64 timeline) {
    const XLogRecPtr position = follow_.checkpoint.position;
    if (gap_ != nullptr)
        return std::exchange(gap_, nullptr);
    if (!same_name(follow_.slot, slot))
        return "this database is a copy";
    if (!same_name(follow_.origin, catalog_.origin))
        return "the source or its publication was replaced";
    if (follow_.timeline != 0 && !descends_from(changes_, timeline, follow_.timeline, position))
        return "the source has failed over to a server that lacks some of its commits";
    if (position > moment.position)
        return "the source went back in time";
    return find_slot_fault(queries_, slot, position);
}

// Leaves the follow with a slot that it can go on with, or else with no slot and no position.
void Sync::check_slot(const SourceMoment &moment) {
    changes_.open(login_);
    const int64 timeline = read_timeline(changes_);
    const char *slot = slot_name_for(follow_.id);
    const bool has_position = follow_.checkpoint.position != InvalidXLogRecPtr;
    const char *gap = has_position ? find_gap(slot, moment, timeline) : nullptr;
    follow_.timeline = timeline;
    if (has_position && gap == nullptr)
        return;

    changes_.close();
    if (follow_.slot != nullptr && !same_name(follow_.slot, slot))
        warn_of_former_slot(follow_);
    if (gap != nullptr)
        warn_of_gap(follow_, psprintf("the histories of follow \"%s\" have", follow_.name), gap);
    in_transaction([&] {
        if (gap != nullptr)
            follow_.leave_gap(nullptr, gap);
        follow_.start_over(MemoryContextStrdup(context_, slot), MemoryContextStrdup(context_, catalog_.origin));
    });
    drop_slot(queries_, slot);
}

void Sync::reconcile() {
    in_transaction([&] {
        const Span<Oid> abandoned = follow_.reconcile(catalog_, std::exchange(is_recopy_due_, false), ready_);
        for (const Oid history : abandoned)
            close_records(follow_, history, nullptr, take_millisecond(follow_.checkpoint.source_time));
        if (!abandoned.empty())
            follow_.store_checkpoint();
        tables_ = follow_.read_tables();
    });
    ready_.shrink(0);
}

// Returns false if that takes another round.
bool Sync::catch_up(const SourceMoment &moment) {
    stream().expect(moment);
    if (!has_reached(stream().load_up_to(moment.position)))
        return false;
    for (const FollowedTable &table : tables_)
        if (table.awaits_migration())
            ready_.push(table.relation);
    return ready_.empty();
}

void Sync::settle(const SourceMoment &moment) {
    Span<DepartingTable> departing;
    in_transaction([&] { departing = follow_.departing_tables(); });
    const Span<bool> are_dropped = make_array<bool>(departing.size());
    for (int i = 0; i < departing.size(); i++)
        are_dropped[i] = !has_table(queries_, departing[i].relation, departing[i].name);
    std::optional<Time> dropped_at;
    if (std::find(are_dropped.begin(), are_dropped.end(), true) != are_dropped.end()) {
        finish_stream();
        dropped_at = take_millisecond(moment.time);
    }

    in_transaction([&] {
        for (int i = 0; i < departing.size(); i++)
            if (are_dropped[i]) {
                close_records(follow_, departing[i].history, departing[i].name, *dropped_at);
            } else {
                ereport(WARNING, errmsg("table %s is no longer published", departing[i].name),
                        errdetail("Its history ends with its last published change."));
                follow_.note_unpublished(departing[i].history);
            }
        if (dropped_at)
            follow_.store_checkpoint();
        follow_.settle();
    });
    follow_.last_look = moment.time;
    for (FollowedTable &table : tables_)
        table.is_streamed &= !table.is_leaving;
}

// For a snapshot, which comes after all changes of its millisecond. No stream may be running.
Time Sync::take_millisecond(Time clock) {
    const Time at = millisecond_of(std::max(clock, follow_.checkpoint.earliest));
    follow_.checkpoint.earliest = at + kMillisecond;
    return at;
}

Stream &Sync::stream() {
    if (stream_ == nullptr) {
        find_slot_fault(queries_, follow_.slot, follow_.checkpoint.position); // waits for our last stream to end
        if (!changes_.is_open())
            changes_.open(login_);
        stream_ = make<Stream>(changes_, follow_, catalog_, tables_);
    }
    return *stream_;
}

void Sync::finish_stream() {
    if (stream_ != nullptr)
        std::exchange(stream_, nullptr)->finish();
}

// If the stream has ended short of its goal, prepares the next round or raises an error.
bool Sync::has_reached(const Stream::End &end) {
    using Cause = Stream::End::Cause;
    if (end.cause == Cause::MigrationIsDue)
        ready_.push(end.table->relation);
    if (end.cause == Cause::TableIsStopped)
        end.table->raise_problem();
    // The source looks the publication up as it was at each change, so nothing can get it past this.
    if (end.cause == Cause::NotReceived && end.error->sqlerrcode == ERRCODE_UNDEFINED_OBJECT)
        gap_ = "the publication had another name for a while";
    else if (end.error != nullptr)
        give_up_changes(end.table, end.error);
    return end.cause == Cause::Reached;
}

// For one table or, with nullptr, for all. Without `recopy`, stops the sync instead.
void Sync::give_up_changes(const FollowedTable *table, ErrorData *error) {
    if (!may_give_up_changes_) {
        error->hint =
            psprintf("%s%sTo give the change up instead, which leaves a gap, call hevo.sync with recopy => true.",
                     error->hint != nullptr ? error->hint : "", error->hint != nullptr ? "\n" : "");
        stop(table, error);
    }
    const char *cause = "a change could not be loaded";
    if (table == nullptr) {
        gap_ = cause;
        return;
    }
    warn_of_gap(follow_, psprintf("the history of table %s has", table->name), error->message);
    in_transaction([&] { follow_.leave_gap(table, cause); });
}

void Sync::stop(const FollowedTable *table, ErrorData *error) const {
    in_transaction([&] { follow_.note_stopped(table, *error); });
    ReThrowError(error);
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
        checkpoint.source_time = follow_.last_look = clock;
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
        if (!has_reached(stream().load_up_to(position)))
            return false;
    }
    finish_stream();

    Time earliest = std::max(clock, checkpoint.earliest);
    in_transaction([&] {
        for (const FollowedTable *table : due)
            earliest = time_for_copy(*table, earliest);
    });
    const Time at = take_millisecond(earliest);
    for (FollowedTable *table : due)
        copy(*table, at);
    copies_.close();
    return outdated == 0 && !is_copy_due();
}

void Sync::copy(FollowedTable &table, Time at) {
    if (table.is_streamed)
        ereport(NOTICE, errmsg("copying table %s again: %s", table.name, table.copy_reason));
    MemoryContext work = new_context("hevo copy");
    in_context(work, [&] {
        ErrorData *error = nullptr;
        in_transaction([&] {
            error = catch_lasting_error([&] { copy_table(copies_, follow_, table, at); });
            follow_.store_checkpoint();
        });
        if (error != nullptr)
            stop(&table, error);
    });
    MemoryContextDelete(work);
}

// Only for this round: the stored reasons stay.
void Sync::postpone_copies() {
    for (FollowedTable &table : tables_)
        if (table.is_due_for_copy()) {
            postponed_ = make<FollowedTable>(table);
            table.copy_reason = nullptr;
        }
}

bool Sync::is_copy_due() const {
    return std::any_of(tables_.begin(), tables_.end(), [](const FollowedTable &one) { return one.is_due_for_copy(); });
}

// Returns false if the catalog has changed, or a table must be copied.
bool Sync::linger() {
    MemoryContext look = new_context("hevo look at the catalog");
    while (GetCurrentTimestamp() < *until_) {
        const TimestampTz next_look = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kCatalogMilliseconds);
        if (!has_reached(stream().load_until(std::min(*until_, next_look))))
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
        follow_.last_look = moment.time;
    }
    return !is_copy_due();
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
        Login login = login_for(follow.server);
        source.open(login);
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
