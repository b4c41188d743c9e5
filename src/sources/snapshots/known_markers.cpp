#include "sources/snapshots/known_markers.h"

#include "catalog/cache.h"
#include "catalog/load_log.h"
#include "catalog/markers.h"

namespace hevo {

KnownMarkers &KnownMarkers::of(const History &history, Time at, Time first, Time last) {
    KnownMarkers *&known = history.known_markers;
    if (known != nullptr) {
        if (known->at_ == at && known->first_ <= first && known->last_ >= last && is_up_to_date(history) &&
            known->catch_up())
            return *known;
        if (known->at_ == at)
            std::tie(first, last) = std::pair(std::min(first, known->first_), std::max(last, known->last_));
        MemoryContextDelete(std::exchange(known, nullptr)->context_);
    }
    MemoryContext context = new_context("hevo history markers");
    known = in_context(context, [&] { return make<KnownMarkers>(history, at, first, last); });
    MemoryContextSetParent(context, GetMemoryChunkContext(const_cast<History *>(&history)));
    return *known;
}

KnownMarkers::KnownMarkers(const History &history, Time at, Time first, Time last)
    : history_(history), at_(at), first_(first), last_(last), last_load_(last_load_with_markers(history)),
      scoped_(history, {}) {
    for (const Marker &marker : read_markers(history, first, last))
        add(marker);
    is_whole_ = true;
}

// What the marker points to is in our context.
void KnownMarkers::add(const Marker &marker) {
    if (marker.scope == 0) {
        add_marker(unscoped_, marker);
        return;
    }
    scoped_.add(*make<Marker>(marker));
    has_rejects_ =
        has_rejects_ || (marker.time == at_ && find_load(history_, marker.load).value_or(PastLoad{}).has_rejects);
}

// Returns false if the last load that it knows has been rolled back.
bool KnownMarkers::catch_up() {
    const Vector<Marker> markers = read_markers_of_loads(history_, last_load_);
    if (!std::exchange(is_whole_, false) ||
        (last_load_ != kNoLoad && (markers.empty() || markers[0].load != last_load_)))
        return false;
    for (Marker marker : markers)
        if (marker.load > last_load_ && marker.time >= first_ && marker.time <= last_)
            in_context(context_, [&] {
                marker.scope = marker.scope != 0 ? datumCopy(marker.scope, false, -1) : 0;
                add(marker);
            });
    last_load_ = markers.empty() ? kNoLoad : markers.back().load;
    return is_whole_ = true;
}

std::optional<LoadId> KnownMarkers::first_sending(const Scope *scope) {
    std::optional<LoadId> found;
    const auto compare = [&](const Marker &other, const Scope *others) {
        const bool are_scoped = scope != nullptr && others != nullptr;
        if (are_scoped ? scope->equals(*others) : scope == others)
            found = other.load;
        else if (!are_scoped || scope->may_overlap(*others))
            ereport(
                ERROR, errcode(ERRCODE_EXCLUSION_VIOLATION),
                errmsg("history %s has a snapshot at this time whose scope may overlap this one's", history_.name),
                errdetail("It is load %lld in hevo.loads.", static_cast<long long>(other.load)),
                errhint("Give this one its own time, or scopes that differ in the values of one column, or take the "
                        "other back with hevo.unload."));
    };
    for (const Marker &other : markers_between(unscoped_, at_, at_))
        if (other.is_snapshot)
            compare(other, nullptr);
    scoped_.visit_near(scope, at_, [&](const Marker &other, const Scope &others) { compare(other, &others); });
    return found;
}

Vector<Marker> KnownMarkers::unscoped() const {
    Vector<Marker> copy = make_vector<Marker>();
    for (const Marker &marker : unscoped_)
        copy.push(marker);
    return copy;
}

} // namespace hevo
