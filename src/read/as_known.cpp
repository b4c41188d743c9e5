#include "read/as_known.h"

#include "catalog/markers.h"
#include "core/skew.h"
#include "engine/merge.h"
#include "engine/rows.h"
#include "engine/scans.h"

namespace hevo {
namespace {

// A load with an event before this cannot be undone. The log may have moved an event from before the seal to after it,
// and the seal has frozen or freed that one too.
Time frozen_before(const History &history) {
    const Time skew = history.sealed_before != kDawn ? widest_skew(history) : 0;
    return history.sealed_before + (skew > 0 ? SkewedArrivals::reach(skew) : 0);
}

class Rewind {
public:
    Rewind(const History &history, Time moment)
        : history_(history), moment_(moment), later_(history, moment), unloading_(later_.loaded, moment) {
        if (moment < history.pruned_at)
            refuse_moment(history, moment, "Versions have been pruned since.");
        if (later_.has_adoption)
            refuse_moment(history, moment, "The table was adopted later.");
        if (later_.oldest_loaded < frozen_before(history))
            refuse_sealed();
        read_markers();
    }

    // Writes the versions that differ, and returns the stored rows that do not hold for the moment, in order.
    Span<const RowPlace> write_differences(Tuplestorestate *rows) {
        read_versions(history_, [&](const Version &version, TupleTableSlot &row) { examine(version, row); });
        read_memos(history_, [&](const Memo &memo) { examine(memo); });

        const auto add_outdated = [&](RowPlace place) { outdated_.push(place); };
        Callback<RowPlace> outdate = add_outdated;
        const Preview preview{rows, true, &outdate};
        Progress progress(history_.table, kNoLoad);
        Merge{history_, progress, moment_, &preview, markers_, unloading_, skew_}.run(events_);
        progress.finish();
        std::sort(outdated_.begin(), outdated_.end());
        return outdated_;
    }

private:
    [[noreturn]] void refuse_sealed() const {
        refuse_moment(history_, moment_, "A seal has freed what it would take to undo the changes since.");
    }

    void read_markers() {
        markers_ = read_every_marker(history_);
        markers_.remove_if([&](Marker &marker) {
            if (later_.was_unloaded(marker.load))
                marker.status = Marker::Status::Restored;
            else if (marker.status == Marker::Status::Unloaded)
                return true;
            else if (unloading_.covers(marker.event()))
                marker.status = Marker::Status::Unloaded;
            return false;
        });
        // A restored scope must be found before one that took its place.
        const auto order = [](const Marker &marker) {
            return std::pair(marker.time, marker.status != Marker::Status::Restored);
        };
        std::sort(markers_.begin(), markers_.end(),
                  [&](const Marker &left, const Marker &right) { return order(left) < order(right); });
        for (const Marker &marker : markers_)
            if (marker.status == Marker::Status::Unloaded)
                undone_.push(marker);
        for (const Marker &marker : markers_) {
            // A snapshot's unchanged rows may have hidden a truncate of their millisecond.
            const bool is_uncovered = !marker.is_snapshot && marker.status == Marker::Status::Stored &&
                                      is_undone_at(millisecond_of(marker.time));
            if (marker.status == Marker::Status::Restored || is_uncovered)
                restored_.push(marker);
        }
    }

    void examine(const Version &version, const TupleTableSlot &row) {
        const bool is_later = unloading_.covers(version.began);
        const Time written_at = number_in(cell_at(row, history_.meta[kLoadedAt] - 1)).value_or(kDawn);
        // Tracked changes are in no log, so only the rows can tell that one has touched sealed time since.
        if ((is_later && version.valid_from < history_.sealed_before) ||
            (version.ending.last_step() < history_.sealed_before && written_at > moment_))
            refuse_sealed();
        if (history_.identity.empty()) {
            if (is_later)
                outdated_.push({row.tts_tableOid, Table::handle_of(row)});
            return;
        }
        examine(version.began, version.valid_from);
        if (version.ending.deleted && is_undone_at(version.ending.valid_to))
            events_.add(visit_to(version.cells(), version.ending.valid_to));
        for (const Marker &marker : markers_between(restored_, version.valid_from, version.ending.valid_to))
            events_.add(visit_to(version.cells(), millisecond_of(marker.time)));
    }

    void examine(const Memo &memo) {
        if (memo.millisecond != kRetired) {
            examine(memo.event, memo.millisecond);
        } else if (later_.was_unloaded(memo.event.load)) {
            Event event = memo.event;
            event.arrival = memo.place;
            events_.add(event);
        }
    }

    void examine(const Event &event, Time millisecond) {
        if (unloading_.covers(event) || is_undone_at(millisecond))
            events_.add(visit_to(event.cells, millisecond));
        if (skew_ > 0)
            visit_if_at_odds(event, restored_, skew_, events_);
    }

    bool is_undone_at(Time millisecond) const { return !markers_between(undone_, millisecond, millisecond).empty(); }

    const History &history_;
    Time moment_;
    LaterLoads later_;
    Unloading unloading_;
    Time skew_ = history_.identity.empty() ? 0 : widest_skew(history_);
    Vector<Marker> markers_ = make_vector<Marker>();
    Vector<Marker> undone_ = make_vector<Marker>();
    Vector<Marker> restored_ = make_vector<Marker>();
    SortedEvents events_{history_};
    Vector<RowPlace> outdated_ = make_vector<RowPlace>();
};

} // namespace

void write_as_known(const History &history, Time moment, TupleDesc layout, Tuplestorestate *rows) {
    const Span<const RowPlace> outdated = Rewind(history, moment).write_differences(rows);
    const ReadView view = ReadView::of_statement();
    scan_table(history.table, view, [&](const TupleTableSlot *row) {
        if (!std::binary_search(outdated.begin(), outdated.end(), RowPlace{row->tts_tableOid, Table::handle_of(*row)}))
            tuplestore_putvalues(rows, layout, row->tts_values, row->tts_isnull);
    });
    view.close();
}

void each_shortened_record(const History &history, Time moment, Callback<const Cell *> visit) {
    if (TIMESTAMP_IS_NOBEGIN(moment))
        return; // there was nothing to lose
    const LaterLoads later(history, moment);
    const bool has_skew = widest_skew(history) > 0;
    if (later.unloaded.empty() && !has_skew)
        return;
    read_memos(history, [&](const Memo &memo) {
        // An event that no longer began its version may have done so at the moment.
        const bool may_have_begun = memo.began || has_skew || later.has_passing_load;
        if (memo.millisecond == kRetired ? may_have_begun && later.was_unloaded(memo.event.load)
                                         : memo.event.moved_by != 0 && memo.millisecond >= later.oldest_loaded)
            visit(memo.event.cells);
    });
}

void refuse_moment(const History &history, Time moment, const char *reason) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("history %s no longer knows what it held at %s", history.name,
                   c_string(printed(TimestampTzGetDatum(moment), TIMESTAMPTZOID))),
            errdetail_internal("%s", reason),
            errhint("Ask about a later moment, or restore a dump. For all keys, give hevo.touched '-infinity'."));
}

LaterLoads::LaterLoads(const History &history, Time moment) {
    if (moment < history.log_begins_at)
        refuse_moment(history, moment, "Its log has been trimmed since, or the table truncated.");

    Vector<PastLoad> unloads = make_vector<PastLoad>();
    read_loads(history, [&](const PastLoad &load) {
        if (load.unloaded) {
            unloads.push(load);
        } else if (load.committed_at > moment && (load.oldest || load.kind == LoadKind::Adopt)) {
            loaded.push(load.id);
            oldest_loaded = std::min(oldest_loaded, load.oldest.value_or(kNever));
            has_adoption |= load.kind == LoadKind::Adopt;
        }
    });

    // Only the first unload of a load does anything.
    std::sort(unloads.begin(), unloads.end(), [](const PastLoad &left, const PastLoad &right) {
        return std::pair(left.unloaded, left.committed_at) < std::pair(right.unloaded, right.committed_at);
    });
    std::optional<LoadId> previous;
    for (const PastLoad &unload : unloads) {
        if (std::exchange(previous, unload.unloaded) == unload.unloaded || unload.committed_at <= moment)
            continue;
        const std::optional<PastLoad> load = find_load(history, *unload.unloaded);
        if (!load || !load->oldest)
            continue;
        if (load->committed_at > moment) {
            has_passing_load = true;
            continue;
        }
        const auto number = static_cast<long long>(load->id);
        if (!unload.retired_events)
            refuse_moment(history, moment, psprintf("Release 0.1.0 took load %lld back, and kept nothing.", number));
        if (*load->oldest < frozen_before(history))
            refuse_moment(history, moment, psprintf("Load %lld was taken back, and a seal has freed it.", number));
        unloaded.push(load->id);
    }
}

} // namespace hevo
