#include "engine/merge.h"

#include "catalog/erasures.h"
#include "catalog/markers.h"
#include "catalog/scope.h"
#include "core/skew.h"
#include "engine/key_change.h"
#include "engine/locks.h"
#include "pg/settings.h"

extern "C" {
#include "utils/pg_rusage.h"
}

namespace hevo {

void Prefetcher::run(SortedEvents &events, HistoryStore &store) {
    if (!events.has_new_lookahead() || !settings::enable_prefetch || effective_io_concurrency == 0 ||
        !has_read_from_disk())
        return;
    if (!std::exchange(has_started_, true))
        elog(DEBUG1, "prefetching versions");
    events.visit_lookahead([&](const Event &event) { store.prefetch(event); });
}

bool Prefetcher::has_read_from_disk() {
    constexpr int64 kFewPages = 4;
    // Asking the kernel takes a system call, which a load from shared buffers is spared.
    if (pgBufferUsage.shared_blks_read - std::exchange(buffer_misses_, pgBufferUsage.shared_blks_read) <= kFewPages)
        return false;
    PGRUsage usage;
    pg_rusage_init(&usage);
    return usage.ru.ru_inblock > std::exchange(disk_blocks_, usage.ru.ru_inblock);
}

namespace {

// Collects the values that pass to records' new keys. Those keys may sort earlier, so they take another round.
class PendingTransfers final : public KeyChanges {
public:
    // In a context of its own, which its round then uses and frees.
    static PendingTransfers &create(const History &history) {
        return *in_context(new_context("hevo transfers"), [&] { return make<PendingTransfers>(history); });
    }
    explicit PendingTransfers(const History &history) : history_(history) {}

    void transfer(const Event &deletion, const Cell *state) override {
        const Event event = transfer_event(history_, deletion, state);
        if (erasures_.cover(event.cells, event.time))
            return;
        if (events == nullptr)
            in_context(context, [&] {
                events = make<SortedEvents>(history_);
                events->limit_memory(work_mem);
                locks = make<KeyLocks>(history_, KeyLocks::IfLarge::KeepClaiming);
            });
        events->add(event);
        locks->add(event.cells);
    }

    SortedEvents *events = nullptr;
    KeyLocks *locks = nullptr;
    MemoryContext context = CurrentMemoryContext;

private:
    const History &history_;
    Erasures erasures_{history_};
};

// A store does not see its own writes, so the rest of a key that was left unfinished needs another.
void merge_in_one_store(const Merge &merge, const Markers &markers, SortedEvents &events, Merge::MergeKey merge_key,
                        KeyChanges &key_changes, Tally &tally) {
    const HistorySchema schema(merge.history);
    HistoryStore store(merge.history, schema, merge.loaded_at, merge.preview, key_changes, merge.progress);
    store.expect_events(events.size());
    store.set_running_load(merge.load, merge.log);
    Prefetcher prefetcher;
    while (const Cell *key = events.next_key()) {
        prefetcher.run(events, store);
        store.begin_key(key);
        Timeline timeline(schema, store, markers, merge.unloading, tally, merge.watchers);
        merge_key(events, timeline, store);
        if (events.peek() != nullptr)
            break;
        merge.progress.count_record();
    }
    if (events.is_exhausted())
        events.close();
    store.close();
}

void run_round(const Merge &merge, SortedEvents &events, Merge::MergeKey merge_key, KeyChanges &key_changes,
               Tally &tally) {
    merge.progress.enter(Progress::Phase::Sorting);
    events.sort();
    merge.progress.enter(Progress::Phase::Writing);
    const Markers markers =
        Markers::of(merge.markers, *make<ScopeIndex>(merge.history, merge.markers), *make<ContextArena>());
    while (!events.is_exhausted()) {
        MemoryContext context = new_context("hevo store");
        in_context(context, [&] { merge_in_one_store(merge, markers, events, merge_key, key_changes, tally); });
        MemoryContextDelete(context);
    }
}

auto as_they_are(const Merge &merge, SkewReport &report) {
    return [&](SortedEvents &events, Timeline &timeline, HistoryStore &store) {
        if (merge.widest_skew == 0)
            timeline.merge(events);
        else
            merge_skewed(merge, events, timeline, store, report);
    };
}

} // namespace

Tally Merge::run(SortedEvents &events) const {
    SkewReport report(history);
    const Tally tally = run(events, as_they_are(*this, report));
    if (!unloading.is_rewind())
        report.raise();
    return tally;
}

Tally Merge::run(SortedEvents &events, MergeKey merge_key) const {
    // Only two keys that trade places in one instant, again and again, could go on for ever.
    constexpr int kMostRounds = 10000;
    Tally tally;
    if (events.size() == 0)
        return tally;
    PendingTransfers *key_changes = &PendingTransfers::create(history);
    run_round(*this, events, merge_key, *key_changes, tally);
    if (key_changes->events != nullptr && preview != nullptr) {
        std::exchange(key_changes->events, nullptr)->close();
        ereport(WARNING, errmsg("the result may be wrong in values that records bring along from their former keys"));
    }

    // By now this load's own markers are like any other.
    Merge later = *this;
    later.unloading = Unloading();
    SkewReport unused(history); // a transfer moves as its insert has done
    for (int round = 0; key_changes->events != nullptr; round++) {
        if (round == kMostRounds)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a record changes its key more than %d times in a row", kMostRounds),
                    errhint("Load the changes in smaller batches, oldest first."));
        PendingTransfers &due = *std::exchange(key_changes, &PendingTransfers::create(history));
        due.locks->acquire();
        if (round == 0)
            later.markers = read_markers(history, kDawn);
        in_context(due.context,
                   [&] { run_round(later, *due.events, as_they_are(later, unused), *key_changes, tally); });
        MemoryContextDelete(due.context);
    }
    MemoryContextDelete(key_changes->context);
    return tally;
}

Time first_marker_needed(Time oldest, Time widest_skew) {
    return millisecond_of(widest_skew == 0 ? oldest : oldest - SkewedArrivals::reach(widest_skew));
}

Event visit_to(const Cell *record, Time millisecond) {
    Event visit;
    visit.time = millisecond;
    visit.cells = record;
    visit.origin = Origin::Visit;
    return visit;
}

void SkewReport::add(const Cell *key, int moved, bool is_at_odds) {
    moved_ += moved;
    if (is_at_odds && records_at_odds_++ == 0)
        first_at_odds_ = MemoryContextStrdup(context_, spelled_identity(history_, key));
}

void SkewReport::raise() const {
    if (moved_ > 0)
        ereport(NOTICE, errmsg_plural("moved %lld event in time, to follow the order of the log",
                                      "moved %lld events in time, to follow the order of the log", moved_,
                                      static_cast<long long>(moved_)));
    if (records_at_odds_ > 0)
        ereport(WARNING,
                errmsg("the log and the clock disagree about record %s, by more than its skew or around a truncate",
                       first_at_odds_),
                errdetail_plural("The clock has decided, for %lld record.", "The clock has decided, for %lld records.",
                                 records_at_odds_, static_cast<long long>(records_at_odds_)),
                errhint("If the log has started again, that is right. Otherwise take the loads back, set a wider skew "
                        "with hevo.alter_history, and send them again; or load a snapshot."));
}

void merge_skewed(const Merge &merge, SortedEvents &events, Timeline &timeline, HistoryStore &store,
                  SkewReport &report) {
    // The events wait in memory. Batching does not change a history, so a load may take them some at a time. A preview
    // would not see the earlier ones, and an unload must know all that it takes out.
    constexpr Size kMostBytes = 8 << 20;
    const bool may_pause = merge.preview == nullptr && !merge.unloading.is_any();
    MemoryContext lasting = store.lasting_context();
    SkewedArrivals arrivals(timeline, {merge.widest_skew, merge.history.sealed_before});
    const Cell *key = nullptr;
    do {
        const Time millisecond = events.next_millisecond();
        while (events.next_millisecond() == millisecond) {
            Event *event = in_context(lasting, [&] { return events.take(); });
            key = event->cells;
            arrivals.add(event);
        }
    } while (events.peek() != nullptr && !(may_pause && lasting->mem_allocated > kMostBytes));

    arrivals.place();
    report.add(key, arrivals.moved(), arrivals.is_at_odds());
    timeline.merge(arrivals);
}

void visit_if_at_odds(const Event &event, Span<const Marker> truncates, Time skew, SortedEvents &events) {
    if (!event.sequence)
        return;
    for (const Marker &truncate : markers_between(truncates, event.own_time() - skew, event.own_time() + skew))
        if (truncate.sequence && (truncate.time > event.own_time() ? truncate.sequence <= event.sequence
                                                                   : truncate.sequence >= event.sequence)) {
            events.add(visit_to(event.cells, millisecond_of(truncate.time)));
            return;
        }
}

} // namespace hevo
