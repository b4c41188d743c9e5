#include "engine/merge.h"

#include "catalog/erasures.h"
#include "catalog/markers.h"
#include "catalog/scope.h"
#include "core/skew.h"
#include "engine/key_change.h"
#include "engine/locks.h"
#include "engine/skewed_merge.h"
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
    ScopeIndex &scoped = *make<ScopeIndex>(merge.history, merge.markers, merge.stored_scopes);
    const Markers markers = Markers::of(merge.markers, scoped.is_empty() ? nullptr : &scoped, *make<ContextArena>());
    while (!events.is_exhausted()) {
        MemoryContext context = new_context("hevo store");
        in_context(context, [&] { merge_in_one_store(merge, markers, events, merge_key, key_changes, tally); });
        MemoryContextDelete(context);
    }
}

auto merge_unaltered(const Merge &merge, SkewedMerge &skewed) {
    return [&](SortedEvents &events, Timeline &timeline, HistoryStore &store) {
        if (merge.widest_skew == 0)
            timeline.merge(events);
        else
            skewed.merge_key(events, timeline, store);
    };
}

[[noreturn]] void refuse_preview(const Merge &merge) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot tell which values a record of history %s would bring along from its former key",
                   merge.history.name),
            merge.unloading.is_rewind()
                ? errhint("Ask about a later moment, or unload the later loads in a transaction that you roll back.")
                : errhint("Load the batch in a transaction that you roll back."));
}

} // namespace

Tally Merge::run(SortedEvents &events) const {
    SkewedMerge skewed(*this);
    const Tally tally = run(events, merge_unaltered(*this, skewed));
    skewed.finish();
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

    // By now this load's own markers are like any other.
    Merge later = *this;
    later.unloading = Unloading();
    SkewedMerge skewed(later); // has nothing to report, as a transfer moves as its insert has done
    for (int round = 0; key_changes->events != nullptr; round++) {
        if (round == kMostRounds)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a record changes its key more than %d times in a row", kMostRounds),
                    errhint("Load the changes in smaller batches, oldest first."));
        PendingTransfers &due = *std::exchange(key_changes, &PendingTransfers::create(history));
        if (preview == nullptr)
            due.locks->acquire();
        if (round == 0)
            later.markers = read_markers(history, kDawn);
        // A preview cannot build on its first round, which wrote nothing. It is right only if this one adds nothing.
        Tally of_preview;
        in_context(due.context, [&] {
            run_round(later, *due.events, merge_unaltered(later, skewed), *key_changes,
                      preview != nullptr ? of_preview : tally);
        });
        if (of_preview.oldest != kNever)
            refuse_preview(*this);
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

void visit_if_at_odds(const Event &event, Span<const Marker> truncates, Time skew, SortedEvents &events) {
    if (!event.sequence)
        return;
    for (const Marker &truncate : truncates_near(truncates, event.own_time() - skew, event.own_time() + skew))
        if (truncate.sequence && (truncate.time > event.own_time() ? truncate.sequence <= event.sequence
                                                                   : truncate.sequence >= event.sequence)) {
            events.add(visit_to(event.cells, millisecond_of(truncate.time)));
            events.add(visit_to(event.cells, millisecond_of(event.time)));
        }
}

} // namespace hevo
