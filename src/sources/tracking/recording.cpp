#include "sources/tracking/recording.h"

#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "catalog/feeders.h"
#include "engine/safe_time.h"
#include "engine/scans.h"
#include "pg/owner.h"
#include "pg/settings.h"
#include "sources/loading/evolve.h"
#include "sources/rows/reader.h"

namespace hevo {
namespace {

// Until an event is merged, its arrival holds its Evidence, and above that the scan that brought it.
constexpr int kEvidenceBits = 2;

int64 strength_of(const Event &event) {
    return event.arrival & ((1 << kEvidenceBits) - 1);
}

bool exists(Oid table) {
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table));
}

} // namespace

Recording::Recording(Span<PendingChanges *> tables)
    : tables_(make_array<Table>(tables.size())), history_table_(tables[0]->tracking().history),
      progress_(history_table_, kNoLoad) {
    for (int i = 0; i < tables.size(); i++) {
        tables_[i] = {tables[i], tables[i]->take()};
        must_reread_ |= tables_[i].due.must_reread;
        if (tables_[i].due.is_retired)
            requester_ = tables_[i].due.writer;
    }
}

bool Recording::is_large() const {
    return must_reread_ || std::any_of(tables_.begin(), tables_.end(),
                                       [](const Table &table) { return table.due.changes > KeyLocks::kSmallBatch; });
}

void Recording::open(Table &table) {
    if (table.due.is_retired || (table.due.changes == 0 && !table.due.must_reread))
        return;
    table.live = try_table_open(table.changes->tracking().live, AccessShareLock);
    if (table.live == nullptr)
        return;
    requester_ = role_ = table.role = OidIsValid(table.due.writer) ? table.due.writer : table.live->rd_rel->relowner;
    table.rows = make<ChangedRows>(table.live, *table.changes, table.due);
    table.decoder = make<LiveDecoder>(*table.rows, table.rows->write());
    run_as_feeder(history_table_, table.role, [&] {
        const Evolved evolved = open_and_evolve(history_table_, *table.rows, *table.decoder);
        report_columns(evolved.history, *table.rows, evolved.added, {});
        history_ = &evolved.history;
    });
}

const History *Recording::read_and_lock(int large_recordings) {
    for (Table &table : tables_)
        open(table);
    if (history_ == nullptr && !must_reread_)
        return nullptr;
    if (history_ == nullptr) {
        history_ = &open_history(history_table_, RowExclusiveLock);
        role_ = owner_of(history_table_);
        requester_ = OidIsValid(requester_) ? requester_ : role_;
    }
    if (history_->key.empty())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("history %s has no key to track rows by", history_->name),
                errhint("Drop the triggers with hevo.detach."));
    // So that a trigger on another history cannot alter this one before it is written.
    held_open_ = {table_open(history_->table, NoLock), table_open(history_->memo_table, NoLock)};

    events_ = make<SortedEvents>(*history_);
    constexpr int kLeastKilobytes = 64;
    events_->limit_memory(is_large() ? std::max(maintenance_work_mem / large_recordings, kLeastKilobytes) : work_mem);
    locks_ = make<KeyLocks>(*history_, KeyLocks::IfLarge::KeepClaiming);
    if (must_reread_)
        locks_->add_all_keys();

    keep_in_use(*history_, [&] {
        for (Table &table : tables_)
            read_changes(table);
        if (must_reread_)
            locks_->add_all_keys();
        // Another writer of one of these keys must have committed before we look at the tables.
        progress_.enter(Progress::Phase::Waiting);
        locks_->acquire();
        for (const Table &table : tables_)
            read_doubtful_keys(table);
        if (must_reread_)
            reread();
    });
    for (const Table &table : tables_)
        if (table.live != nullptr)
            table_close(table.live, NoLock);
    return history_;
}

void Recording::read_changes(Table &table) {
    if (table.live == nullptr) {
        if (table.due.is_retired)
            last_actor_ = table.changes->read(table.due, [](const PendingChange & /*none*/) {});
        return;
    }
    const bool is_unique = has_key_been_unique(*history_, table.live);
    // With a unique key and no other tracked table, whoever else changes one of these records waits for its row.
    if (table.due.changes > KeyLocks::kSmallBatch && is_unique && settings::enable_row_lock_reuse &&
        trackings_into(history_table_).size() == 1)
        locks_->try_to_keep_loads_out();

    // With no unique index, another row may have the key. And where a flush came in the midst of a statement, it may
    // have taken the row that has the key now.
    if (!is_unique || table.due.from > 0) {
        table.doubtful_keys = tuplestore_begin_heap(false, false, work_mem);
        table.rows->copy_rows_to(table.doubtful_keys, is_unique);
    }
    table.rows->set_key(key_positions(*history_, RelationGetRelid(table.live), table.rows->layout()));
    run_as_feeder(history_table_, table.role, [&] { add_rows(*table.rows, *table.decoder, Evidence::Written); });
    last_actor_ = table.rows->write().actor;
    must_reread_ |= table.rows->is_incomplete();
}

void Recording::read_doubtful_keys(const Table &table) {
    if (table.doubtful_keys == nullptr)
        return;
    if (!must_reread_ && tuplestore_tuple_count(table.doubtful_keys) > 0) {
        StoredSource &rows = rows_with_keys_of(*history_, table.live, table.doubtful_keys);
        LiveDecoder decoder(rows, table.rows->write());
        run_as_feeder(history_table_, table.role, [&] { add_rows(rows, decoder, Evidence::Found); });
        rows.discard();
    }
    tuplestore_end(table.doubtful_keys);
}

void Recording::reread() {
    Vector<Oid> tables = make_vector<Oid>();
    for (const Tracking &tracking : trackings_into(history_table_))
        tables.push(tracking.live);
    // Its triggers may have been dropped since its changes were set aside.
    for (const Table &table : tables_)
        if (table.live != nullptr && std::count(tables.begin(), tables.end(), RelationGetRelid(table.live)) == 0)
            tables.push(RelationGetRelid(table.live));

    // Nobody knows who made the changes that the triggers have missed.
    const bool is_catching_up =
        std::any_of(tables_.begin(), tables_.end(), [](const Table &table) { return table.due.is_catching_up; });
    const char *actor = is_catching_up ? nullptr : last_actor_;
    for (const Oid live : tables)
        reread_table(live, {false, actor});
    add_active_records(actor);
}

void Recording::reread_table(Oid live, const Write &write) {
    Relation table = table_open(live, AccessShareLock);
    LiveSource rows(table);
    LiveDecoder decoder(rows, write);
    const Oid owner = table->rd_rel->relowner;
    run_as_feeder(history_table_, owner == owner_of(history_table_) ? owner : requester_,
                  [&] { add_rows(rows, decoder, Evidence::Found); });
    table_close(table, NoLock);
}

void Recording::add_active_records(const char *actor) {
    const History &history = *history_;
    const Span<Cell> cells = make_array<Cell>(history.columns.size());
    if (history.audit && actor != nullptr) {
        cells[history.audit->actor] = Cell::of(text_datum(actor));
        cells[history.audit->transaction] = Cell::of(transaction_text());
    }
    Event deletion;
    deletion.op = Op::Delete;
    deletion.cells = cells.begin();
    scan_periods_and_values(history, {kEndMarker, kEndMarker}, nullptr, [&](const Version &version) {
        if (!version.ending.active)
            return;
        for (const int column : history.key)
            cells[column] = version.cells()[column];
        if (history.is_identified_by_id())
            cells[history.id_column] = version.cells()[history.id_column];
        Event event = deletion;
        copy_contents(history, event); // as a key may be stored out of line
        add(event, Evidence::Active);
    });
}

void Recording::add_rows(Source &rows, LiveDecoder &decoder, Evidence evidence) {
    scan_++;
    LoadEntry counts;
    Reader(*history_, {Purpose::Tracking, kNoLoad, started_at_, {}, true}, OnError::Stop, rows, decoder, counts,
           progress_)
        .read([&](const Event &event) { add(event, event.is_delete() ? Evidence::Departed : evidence); });
}

void Recording::add(Event event, Evidence evidence) {
    event.time = ++place_;
    event.arrival = (scan_ << kEvidenceBits) + static_cast<int>(evidence);
    events_->add(event);
    if (evidence == Evidence::Written || evidence == Evidence::Departed)
        locks_->add(event.cells);
}

Event &Recording::strongest(SortedEvents &events) const {
    Event *strongest = events.take();
    // No scan meets a row twice.
    int64 last_row = strongest->is_delete() ? -1 : strongest->arrival;
    while (events.peek() != nullptr) {
        Event *next = events.take();
        if (!next->is_delete() && std::exchange(last_row, next->arrival) == next->arrival)
            ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                    errmsg("two rows of the table that history %s tracks have the key %s", history_->name,
                           spelled_identity(*history_, next->cells)),
                    errhint("Keep one row for each key, or track the table in a history whose key is unique in it."));
        if (strength_of(*next) >= strength_of(*strongest))
            std::swap(strongest, next);
        pfree(next);
    }
    return *strongest;
}

void Recording::merge_record(SortedEvents &events, Timeline &timeline, HistoryStore &store, Time time) const {
    // First, so that a snapshot which is out of date gives a serialization failure, and not a duplicate key.
    const StoredVersion *last = store.last_version_before(kNever);
    Event &event = strongest(events);
    const bool is_active = last != nullptr && last->ending.active;
    if (event.is_delete() && !is_active)
        return;
    if (is_active && strength_of(event) == static_cast<int>(Evidence::Found)) {
        const HistorySchema schema(*history_);
        if (schema.same_tracked(last->cells(), event.cells) && schema.same_untracked(last->cells(), event.cells))
            return;
    }
    if (!is_active)
        event.op = Op::Insert;
    event.arrival = 0;
    event.ingested_at = GetCurrentTransactionStartTimestamp(); // tells apart two transactions of one id
    const Time last_event = store.last_event_time();
    event.time = last_event < time ? time : next_safe_time(*history_, time, last_event);
    FewEvents stamped(store);
    stamped.add(event);
    timeline.merge(stamped);
}

void Recording::write(Time moment) {
    if (history_ != nullptr) {
        const Time time = next_safe_time(*history_, moment);
        const auto merge_one = [&](SortedEvents &events, Timeline &timeline, HistoryStore &store) {
            merge_record(events, timeline, store, time);
        };
        run_as_feeder(history_table_, role_, [&] {
            keep_in_use(*history_, [&] { Merge{*history_, progress_, moment}.run(*events_, merge_one); });
        });
        progress_.finish();
        for (Relation table : held_open_)
            table_close(table, NoLock);
    }
    update_coverage(moment);
}

void Recording::update_coverage(Time moment) const {
    if (std::none_of(tables_.begin(), tables_.end(),
                     [](const Table &table) { return table.due.triggers_changed || table.due.is_retired; }))
        return;
    const Span<const Tracking> trackings = trackings_into(history_table_);
    if (trackings.empty()) {
        // The history of a table that was dropped is rightly empty.
        for (const Table &table : tables_)
            if (exists(table.changes->tracking().live))
                end_coverage(history_table_, table.due.is_retired ? Lapse::Cause::Detached : Lapse::Cause::Disabled,
                             moment);
    } else if (!std::all_of(trackings.begin(), trackings.end(), are_triggers_on)) {
        end_coverage(history_table_, Lapse::Cause::Disabled, moment);
    } else if (must_reread_) {
        begin_coverage(history_table_, moment);
    }
}

} // namespace hevo
