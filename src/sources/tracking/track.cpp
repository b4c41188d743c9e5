#include "sources/tracking/track.h"

#include "catalog/cache.h"
#include "catalog/markers.h"
#include "catalog/trackings.h"
#include "engine/locks.h"
#include "engine/merge.h"
#include "pg/settings.h"
#include "sources/loading/evolve.h"
#include "sources/rows/reader.h"
#include "sources/tracking/live_table.h"

namespace hevo {
namespace {

// A statement's triggers fire at its end, so after those of any statement that it caused, and its INSERT's may fire
// before its DELETE's. Once another has fired since it began, its transition tables may be out of date.
bool was_overtaken(Oid history) {
    struct Firing {
        FullTransactionId transaction;
        CommandId command;
    };
    // Histories that share a place only cost each other a needless look at the live table.
    static std::array<Firing, 61> latest{};
    const Firing now{GetTopFullTransactionId(), GetCurrentCommandId(false)};
    const Firing last = std::exchange(latest[history % latest.size()], now);
    return FullTransactionIdEquals(last.transaction, now.transaction) &&
           (!ActiveSnapshotSet() || last.command >= GetActiveSnapshot()->curcid);
}

// Collects changes, of which the last for each key counts.
class Recorder {
public:
    Recorder(const History &history, KeyLocks::IfLarge if_large)
        : history_(history), progress_(history.table, kNoLoad), events_(history), locks_(history, if_large) {}

    // Returns whether any of the rows gave a delete.
    bool add(Source &rows, LiveDecoder &decoder) {
        bool has_delete = false;
        LoadEntry counts;
        Reader(history_, {Purpose::Tracking, kNoLoad, started_at_, {}, true}, OnError::Stop, rows, decoder, counts,
               progress_)
            .read([&](Event event) {
                event.time = ++place_;
                has_delete |= event.is_delete();
                events_.add(event);
                locks_.add(event.cells);
            });
        decoder.close();
        return has_delete;
    }

    // With a unique key and no other tracked table, whoever else changes one of these records waits for its row.
    void rely_on_row_locks(Relation live) {
        if (settings::enable_row_lock_reuse && is_key_unique(history_, live, Uniqueness::Always) &&
            trackings_into(history_.table).size() == 1)
            locks_.try_to_keep_loads_out();
    }

    void lock_keys() {
        progress_.enter(Progress::Phase::Waiting);
        locks_.acquire();
    }

    void merge() {
        lock_keys();
        const Time earliest = earliest_stamp();
        const auto merge_last = [&](SortedEvents &events, Timeline &timeline, HistoryStore &store) {
            Event *last = events.take();
            while (events.peek() != nullptr)
                pfree(std::exchange(last, events.take()));
            last->time = std::max(earliest, store.last_event_time() + 1);
            FewEvents stamped(store);
            stamped.add(*last);
            timeline.merge(stamped);
        };
        Merge{history_, progress_, started_at_}.run(events_, merge_last);
        progress_.finish();
    }

private:
    // The clock, unless a snapshot or the seal lies ahead of it.
    Time earliest_stamp() const {
        const Time now = std::max(GetCurrentTimestamp(), history_.sealed_before);
        const Vector<Marker> ahead = read_markers(history_, millisecond_of(now));
        return ahead.empty() ? now : millisecond_of(ahead.back().time) + kMillisecond;
    }

    const History &history_;
    Time started_at_ = GetCurrentTimestamp();
    Progress progress_;
    SortedEvents events_;
    KeyLocks locks_;
    Time place_ = started_at_; // orders the changes until they get their stamps
};

const History &open_for(Oid table, Source &rows, LiveDecoder &decoder) {
    const Evolved evolved = open_and_evolve(table, rows, decoder);
    if (evolved.history.key.empty())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("history %s has no key to track rows by", evolved.history.name),
                errhint("Drop the trigger with hevo.detach."));
    report_columns(evolved.history, rows, evolved.added, {});
    return evolved.history;
}

void record_truncate(Oid table, Relation live) {
    LiveSource rows(live);
    LiveDecoder decoder(rows, Op::Delete);
    const History &history = open_for(table, rows, decoder);
    keep_in_use(history, [&] {
        Recorder recorder(history, KeyLocks::IfLarge::LockWholeHistory);
        recorder.add(rows, decoder);
        recorder.merge();
    });
}

// Takes every key that the statement touched as deleted, unless the live table has it now.
void correct_from_live_table(Recorder &recorder, const History &history, TriggerData &trigger, StoredSource *new_rows) {
    if (new_rows != nullptr)
        recorder.add(*new_rows, *make<LiveDecoder>(*new_rows, Op::Delete));
    // Another writer of one of these keys must have committed before we look.
    recorder.lock_keys();
    StoredSource &rows = live_rows_touched(history, trigger);
    recorder.add(rows, *make<LiveDecoder>(rows, trigger.tg_oldtable != nullptr ? Op::Update : Op::Insert));
    rows.discard();
}

} // namespace

void record_statement(const Feeder &feeder, TriggerData &trigger) {
    Relation live = trigger.tg_relation;
    if (TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event)) {
        record_truncate(feeder.history, live);
        return;
    }
    Tuplestorestate *changed = trigger.tg_newtable != nullptr ? trigger.tg_newtable : trigger.tg_oldtable;
    if (tuplestore_tuple_count(changed) == 0)
        return;

    const bool has_new_rows = trigger.tg_newtable != nullptr;
    StoredSource rows(feeder.source, live, changed);
    rows.set_tracked_table(RelationGetRelid(live));
    StoredSource replaced(rows.name(), live, trigger.tg_oldtable);
    LiveDecoder decoder(rows, has_new_rows ? Op::Insert : Op::Delete,
                        TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) ? &replaced : nullptr);

    const bool is_overtaken = was_overtaken(feeder.history);
    const History &history = open_for(feeder.history, rows, decoder);
    keep_in_use(history, [&] {
        Recorder recorder(history, KeyLocks::IfLarge::KeepClaiming);
        if (tuplestore_tuple_count(changed) > KeyLocks::kSmallBatch)
            recorder.rely_on_row_locks(live);
        const bool has_delete = recorder.add(rows, decoder);
        if (is_overtaken || (has_delete && !is_key_unique(history, live, Uniqueness::Always)))
            correct_from_live_table(recorder, history, trigger, has_new_rows ? &rows : nullptr);
        recorder.merge();
    });
}

} // namespace hevo
