#include "support/record.h"

#include <algorithm>

#include "core/skew.h"

namespace hevo::test {
namespace {

class BatchArrivals final : public Arrivals {
public:
    BatchArrivals(const Batch &batch, LoadId load, Store &store) : batch_(batch), load_(load), store_(store) {}

    Time next_millisecond() override { return taken_ < batch_.size() ? millisecond_of(batch_[taken_].time) : kNever; }
    Event *take() override {
        const std::size_t row = taken_++;
        return event_of(store_.arena(), batch_[row], load_, static_cast<std::int64_t>(row));
    }

private:
    const Batch &batch_;
    LoadId load_;
    Store &store_;
    std::size_t taken_ = 0;
};

Change visit(Time time) {
    return {time, "", {}, 0, Origin::Visit};
}

template <typename T> void sort_by_time(std::vector<T> &items) {
    std::stable_sort(items.begin(), items.end(), [](const T &left, const T &right) { return left.time < right.time; });
}

} // namespace

Tally Record::load(const Batch &batch) {
    last_load_++;
    Batch events;
    for (const Change &change : batch) {
        if (change.origin != Origin::Change && change.origin != Origin::Backdated)
            mark(change);
        if (change.sequence)
            tables.usual_logs[last_load_].adapt_to(change.log);
        widest_skew_ =
            std::max({widest_skew_, change.log.skew, change.log.id == Log::kSnapshot ? SkewedArrivals::kLeastSkew : 0});
        if (change.scope != nullptr && change.origin == Origin::Snapshot && change.row.empty() &&
            !is_in_force(change.scope, change.time))
            continue;
        if (change.origin != Origin::Truncate)
            events.push_back(change);
        else if (widest_skew_ > 0)
            events.push_back(visit(change.time));
    }
    for (const auto &[valid_from, row] : tables.versions)
        if (const Time first = first_marker_after(markers().fresh_truncates, valid_from - ms(1));
            row.stored.shows_at(first))
            events.push_back(visit(first));
    return merge(events, kNoLoad);
}

Tally Record::load_backdated(const Change &snapshot, Time row_time) {
    Tally unused;
    FakeStore store(tables, traffic, false);
    Timeline timeline(schema_, store, markers(), Unloading(), unused);
    if (!timeline.can_backdate(*event_of(store.arena(), snapshot), row_time))
        return load({snapshot});
    return load({{row_time, snapshot.row, {}, snapshot.time, Origin::Backdated}, snapshot});
}

Tally Record::unload(LoadId load) {
    last_load_++;
    Batch visits;
    for (Marker &marker : markers_)
        if (marker.load == load) {
            marker.status = Marker::Status::Unloaded;
            visits.push_back(visit(marker.time));
        }
    for (const auto &[valid_from, row] : tables.versions)
        if (row.stored.began.load == load)
            visits.push_back(visit(valid_from));
    for (const auto &[place, row] : tables.memos)
        if (row.stored.event.load == load)
            visits.push_back(visit(place.first));
    return merge(visits, load);
}

const Marker *Record::first_holding(const Cell *row, Time millisecond) {
    for (const Marker &marker : markers_)
        if (marker.scope != 0 && marker.time >= millisecond &&
            holds(reinterpret_cast<const char *>(marker.scope), row_of(row)))
            return &marker;
    return nullptr;
}

bool Record::is_in_force(const char *scope, Time millisecond) const {
    return std::any_of(tables.versions.begin(), tables.versions.end(), [&](const auto &entry) {
        return entry.second.stored.outlasts(millisecond) && holds(scope, entry.second.values);
    });
}

// A snapshot or truncate that is sent again adds no marker.
void Record::mark(const Change &change) {
    const bool is_snapshot = change.origin != Origin::Truncate;
    for (const Marker &marker : markers_)
        if (marker.time == change.time && marker.sequence == change.sequence &&
            marker.subsequence == change.subsequence && marker.is_snapshot == is_snapshot &&
            marker.scope == reinterpret_cast<Value>(change.scope))
            return;
    markers_.push_back({change.time, change.sequence, last_load_, is_snapshot, Marker::Status::Fresh, change.log,
                        change.subsequence, reinterpret_cast<Value>(change.scope)});
    sort_by_time(markers_);
    if (is_snapshot)
        tables.snapshot_loads.insert(last_load_);
}

Tally Record::merge(Batch batch, LoadId unloading) {
    sort_by_time(batch);
    Tally tally;
    traffic = {};
    FakeStore store(tables, traffic, renews_arena);
    BatchArrivals arrivals(batch, last_load_, store);
    Timeline timeline(schema_, store, markers(), Unloading(unloading), tally);
    if (widest_skew_ == 0) {
        timeline.merge(arrivals);
    } else {
        SkewedArrivals skewed(timeline, {widest_skew_, sealed_before});
        while (arrivals.next_millisecond() != kNever)
            skewed.add(store.keep(*arrivals.take()));
        skewed.place();
        moved = skewed.moved();
        is_at_odds = skewed.odds().has_value();
        widest_skew_ = std::max(widest_skew_, skewed.farthest_move());
        timeline.merge(skewed);
    }

    const auto is_unloaded = [](const Marker &marker) { return marker.status == Marker::Status::Unloaded; };
    markers_.erase(std::remove_if(markers_.begin(), markers_.end(), is_unloaded), markers_.end());
    for (Marker &marker : markers_)
        marker.status = Marker::Status::Stored;
    return tally;
}

Periods Record::periods() const {
    Periods result;
    for (const auto &[valid_from, row] : tables.versions)
        result.push_back(period(row.values, valid_from, row.stored.ending));
    return result;
}

std::string Record::active_row() const {
    const auto last = tables.versions.rbegin();
    return last != tables.versions.rend() && last->second.stored.ending.active ? last->second.values : "";
}

} // namespace hevo::test
