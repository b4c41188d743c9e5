#include "catalog/coverage.h"

#include "catalog/history.h"
#include "catalog/tables.h"
#include "catalog/trackings.h"
#include "pg/visibility.h"

extern "C" {
#include "utils/fmgroids.h"
#include "utils/multirangetypes.h"
}

namespace hevo {
namespace {

using Cause = Lapse::Cause;

struct CauseText {
    const char *stored;
    const char *detail; // follows the name of the history
};

// In the order of Cause.
constexpr std::array<CauseText, 9> kCauses{{
    {"not begun", "had not begun to record the table"},
    {"detached", "was detached from the table"},
    {"disabled", "missed changes, as the table's triggers were off"},
    {"gap", "missed changes, in a gap of its follow"},
    {"pruned", "has been pruned of that time"},
    {"not synced", "has not been synced that far"},
    {"future", "cannot know the future"},
    {"column", "has the column's values of that time under a name with _former, or did not keep them"},
    {"not added", ""},
}};

const CauseText &text_of(Cause cause) {
    return kCauses[static_cast<int>(cause)];
}

const char *spelled(Time instant) {
    return pstrdup(timestamptz_to_str(instant));
}

PrivateScan scan_of(const char *table, const pg_uuid_t &history, const char *index = nullptr) {
    return {table, {{"history", F_UUID_EQ, PointerGetDatum(&history)}}, index};
}

Lapse lapse_in(const PrivateRow &row) {
    const char *stored = row.string("cause");
    const auto *text = std::find_if(kCauses.begin(), kCauses.end(),
                                    [&](const CauseText &other) { return same_name(other.stored, stored); });
    if (text == kCauses.end())
        elog(ERROR, "unknown cause of a lapse: \"%s\"", stored);
    return {static_cast<Cause>(text - kCauses.begin()), DatumGetTimestampTz(row.get("since")),
            DatumGetTimestampTz(row.get("until")), DatumGetInt32(row.get("place")) - 1, row.string("name")};
}

// For a reader with an old snapshot, a lapse that a later copy has ended goes on, as the copy is hidden from it too.
Vector<Lapse> stored_lapses(const pg_uuid_t &history, Snapshot reader = nullptr) {
    Vector<Lapse> lapses = make_vector<Lapse>();
    PrivateScan scan = scan_of("lapses", history);
    while (const PrivateRow *row = scan.next()) {
        Lapse &lapse = lapses.push(lapse_in(*row));
        if (reader != nullptr && lapse.cause != Cause::Pruned && lapse.cause != Cause::NotAdded &&
            !sees_catalog_row(reader, scan.current()))
            lapse.until = kNever;
    }
    scan.close();
    return lapses;
}

bool has_cause(Span<const Lapse> lapses, Cause cause) {
    return std::any_of(lapses.begin(), lapses.end(), [&](const Lapse &lapse) { return lapse.cause == cause; });
}

// One that begins as a stored one does can only lengthen it.
void store(const pg_uuid_t &history, const Lapse &added) {
    bool is_new = true;
    PrivateScan scan = scan_of("lapses", history);
    while (const PrivateRow *row = is_new ? scan.next() : nullptr) {
        const Lapse stored = lapse_in(*row);
        is_new = stored.cause != added.cause || stored.column != added.column || stored.since != added.since ||
                 !same_name(stored.name, added.name);
        if (!is_new && stored.until < added.until)
            scan.update_current("until", TimestampTzGetDatum(added.until));
    }
    scan.close();
    if (is_new) {
        PrivateRow row("lapses");
        row.set("history", PointerGetDatum(&history));
        row.set_text("cause", text_of(added.cause).stored);
        row.set("place", Int32GetDatum(added.column + 1));
        row.set_text("name", added.name);
        row.set("since", TimestampTzGetDatum(added.since));
        row.set("until", TimestampTzGetDatum(added.until));
        row.insert();
    }
    CommandCounterIncrement();
}

// What the settings say, without describing the whole history.
struct Dates {
    Time sealed_before = kDawn;
    Time pruned_at = kDawn;
};

Dates dates_of(const pg_uuid_t &history) {
    Dates dates;
    PrivateScan scan("settings", {{"id", F_UUID_EQ, PointerGetDatum(&history)}});
    if (const PrivateRow *settings = scan.next())
        dates = {settings->int64_or_none("sealed_before").value_or(kDawn),
                 settings->int64_or_none("pruned_at").value_or(kDawn)};
    scan.close();
    return dates;
}

// A prune seals, and earlier releases kept only the seal and the time of the call.
Time pruned_before(const pg_uuid_t &history, Span<const Lapse> lapses) {
    for (const Lapse &lapse : lapses)
        if (lapse.cause == Cause::Pruned)
            return lapse.until;
    const Dates dates = dates_of(history);
    return std::min(dates.sealed_before, dates.pruned_at);
}

// Tracking and following begin with a snapshot, whose load stays in the log until a seal has passed it.
Lapse before_last_copy(const pg_uuid_t &history) {
    std::optional<Time> copied;
    PrivateScan scan = scan_of("loads", history);
    while (const PrivateRow *load = copied ? nullptr : scan.next(BackwardScanDirection))
        copied = load->int64_or_none("snapshot_at");
    scan.close();
    const Time sealed = dates_of(history).sealed_before;
    return {Cause::NotBegun, kDawn, copied.value_or(sealed != kDawn ? sealed : kNever)};
}

// The source's time that the history's follow has reached, as far as the reader sees. Empty if none feeds it.
std::optional<Time> synced_until(const pg_uuid_t &history, Snapshot reader = nullptr) {
    std::optional<Time> reached;
    PrivateScan tables = scan_of("followed_tables", history, "followed_tables_history");
    while (const PrivateRow *table = tables.next()) {
        if (!same_name(table->string("state"), "following"))
            continue;
        // While a copy is due, it may yet show that the history has been wrong since then.
        if (const std::optional<Time> level_until = table->int64_or_none("level_until"))
            reached = std::min(reached.value_or(kNever), *level_until);
        PrivateScan follows("follows", {{"id", F_UUID_EQ, table->get("follow")}}, nullptr, reader);
        const PrivateRow *follow = follows.next();
        reached = std::min(reached.value_or(kNever),
                           follow != nullptr ? follow->int64_or_none("source_time").value_or(kDawn) : kDawn);
        follows.close();
    }
    tables.close();
    return reached;
}

// Versions begin at whole milliseconds.
Time start_of_version(Time at) {
    return TIMESTAMP_NOT_FINITE(at) ? at : millisecond_of(at);
}

} // namespace

void begin_coverage(Oid history, Time at) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    if (!id)
        return;
    bool has_begun = false;
    PrivateScan scan = scan_of("lapses", *id);
    while (const PrivateRow *row = scan.next()) {
        const Lapse lapse = lapse_in(*row);
        has_begun |= lapse.cause == Cause::NotBegun;
        if (lapse.until == kNever || (at == kDawn && lapse.cause == Cause::NotBegun))
            scan.update_current("until", TimestampTzGetDatum(std::max(lapse.since, start_of_version(at))));
    }
    scan.close();
    CommandCounterIncrement();
    if (!has_begun)
        store(*id, {Cause::NotBegun, kDawn, start_of_version(at)});
}

void end_coverage(Oid history, Cause cause, Time at) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    if (!id)
        return;
    Vector<Lapse> lapses = stored_lapses(*id);
    if (!has_cause(lapses, Cause::NotBegun))
        store(*id, lapses.push(before_last_copy(*id)));
    if (std::none_of(lapses.begin(), lapses.end(), [](const Lapse &lapse) { return lapse.until == kNever; }))
        store(*id, {cause, at, kNever});
}

void begin_column_coverage(Oid history, const char *column, Time at) {
    if (const auto [id, number] = find_column_number(history, column); number >= 0)
        store(id, {Cause::ColumnOnly, kDawn, start_of_version(at), number});
}

void record_added_column(Oid history, const char *name, Time at) {
    PrivateScan scan("settings", {{"history", F_OIDEQ, ObjectIdGetDatum(history)}}, "settings_history_key");
    if (const PrivateRow *settings = scan.next()) {
        const Names names = names_in(settings->get("column_names"));
        const int number = find_name(names, name);
        store(*DatumGetUUIDP(settings->get("id")), {Cause::NotAdded, kDawn, start_of_version(at),
                                                    number >= 0 ? number : names.size(), number >= 0 ? "" : name});
    }
    scan.close();
}

void record_prune(Oid history, Time before) {
    if (const std::optional<pg_uuid_t> id = find_history_id(history))
        store(*id, {Cause::Pruned, kDawn, std::max(start_of_version(before), pruned_before(history))});
}

void record_truncated_partition(Oid history) {
    record_prune(history, kDawn); // or it would pass for an earlier release's prune
    if (const std::optional<pg_uuid_t> id = find_history_id(history);
        id && (synced_until(*id) || !trackings_into(history).empty()))
        store(*id, {Cause::NotBegun, kDawn, kNever});
}

void replace_prune(Oid history, Time before) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    if (!id)
        return;
    PrivateScan scan = scan_of("lapses", *id);
    while (const PrivateRow *row = scan.next())
        if (lapse_in(*row).cause == Cause::Pruned)
            scan.remove_current();
    scan.close();
    CommandCounterIncrement();
    if (before != kDawn)
        record_prune(history, before);
}

Time pruned_before(Oid history) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    return id ? pruned_before(*id, stored_lapses(*id)) : kDawn;
}

void check_not_pruned(Oid history, Time instant) {
    if (const Time before = pruned_before(history); instant < before)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot read history %s as of %s", qualified_name(history), spelled(instant)),
                errdetail("It has been pruned of that time."),
                errhint("The nearest instant that would work is %s.", spelled(before)));
}

// A prune also seals, which takes less time to find out.
void check_not_pruned(const History &history, Time instant) {
    if (instant < dates_of(history.id).sealed_before)
        check_not_pruned(history.table, instant);
}

Coverage::Coverage(Oid history) : history_(history), lapses_(make_vector<Lapse>()) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    if (!id)
        return;
    Snapshot reader = IsolationUsesXactSnapshot() && ActiveSnapshotSet() ? GetActiveSnapshot() : nullptr;
    lapses_ = stored_lapses(*id, reader);
    lapses_.push({Cause::Pruned, kDawn, pruned_before(*id, lapses_)});
    const std::optional<Time> synced = synced_until(*id, reader);
    if (synced)
        lapses_.push({Cause::NotSynced, *synced == kDawn ? kDawn : *synced + 1, kNever});
    if (!has_cause(lapses_, Cause::NotBegun)) {
        const Span<const Tracking> trackings = trackings_into(history);
        if (!trackings.empty() && !are_triggers_on(trackings[0]))
            lapses_.push({Cause::Disabled, kDawn, kNever});
        else if (synced || !trackings.empty())
            lapses_.push(before_last_copy(*id));
    }
}

void Coverage::end_at_present() {
    lapses_.push({Cause::Future, GetCurrentTimestamp() + 1, kNever});
}

const Lapse *Coverage::lapse_at(Time instant, int column) const {
    const Lapse *found = std::find_if(lapses_.begin(), lapses_.end(), [&](const Lapse &lapse) {
        return lapse.cause != Cause::NotAdded && lapse.column == column && lapse.holds(instant);
    });
    return found != lapses_.end() ? found : nullptr;
}

std::optional<Time> Coverage::added_at(const Column &column) const {
    std::optional<Time> added;
    for (const Lapse &lapse : lapses_)
        if (lapse.cause == Cause::NotAdded &&
            (*lapse.name == '\0' ? column.number == lapse.column
                                 : column.number >= lapse.column && same_name(column.first_name, lapse.name)))
            added = std::max(added.value_or(kDawn), lapse.until);
    return added;
}

Vector<Coverage::Stretch> Coverage::covered(int column) const {
    Vector<Lapse> lapses = make_vector<Lapse>();
    for (const Lapse &lapse : lapses_)
        if (lapse.cause != Cause::NotAdded && (lapse.column < 0 || lapse.column == column) && lapse.since < lapse.until)
            lapses.push(lapse);
    std::sort(lapses.begin(), lapses.end(),
              [](const Lapse &left, const Lapse &right) { return left.since < right.since; });

    Vector<Stretch> stretches = make_vector<Stretch>();
    Time since = kDawn;
    for (const Lapse &lapse : lapses) {
        if (since < lapse.since)
            stretches.push({since, lapse.since});
        since = std::max(since, lapse.until);
    }
    if (since != kNever)
        stretches.push({since, kNever});
    return stretches;
}

void Coverage::refuse(const char *subject, const Lapse &lapse, Time instant) const {
    // Of the stretches, which are in order, only the two around the instant can be the nearest.
    std::optional<Time> earlier;
    std::optional<Time> later;
    for (const Stretch &stretch : covered(lapse.column))
        if (stretch.since <= instant)
            earlier = stretch.until - 1;
        else if (!later)
            later = stretch.since;
    const bool is_earlier_nearer = earlier && (!later || instant - *earlier < *later - instant);
    const std::optional<Time> nearest = is_earlier_nearer ? earlier : later;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot read %s as of %s", subject, spelled(instant)),
            errdetail("History %s %s.", qualified_name(history_), text_of(lapse.cause).detail),
            nearest ? errhint("The nearest instant that would work is %s.", spelled(*nearest))
                    : errhint("It covers no instant until hevo.track or hevo.sync copies the table again."));
}

void Coverage::check(Oid table, Time instant) const {
    if (const Lapse *lapse = lapse_at(instant, -1))
        refuse(qualified_name(table), *lapse, instant);
}

void Coverage::check_column(Oid table, AttrNumber attribute, const Column &column, Time instant) const {
    if (const Lapse *lapse = column.number >= 0 ? lapse_at(instant, column.number) : nullptr)
        refuse(psprintf("column \"%s\" of %s", get_attname(table, attribute, false), qualified_name(table)), *lapse,
               instant);
}

Datum Coverage::as_multirange() const {
    Vector<RangeType *> ranges = make_vector<RangeType *>();
    for (const Stretch &stretch : covered(-1)) {
        RangeBound lower{TimestampTzGetDatum(stretch.since), stretch.since == kDawn, true, true};
        RangeBound upper{TimestampTzGetDatum(stretch.until), stretch.until == kNever, false, false};
        ranges.push(DatumGetRangeTypeP(compat::make_range(TSTZRANGEOID, &lower, &upper, false)));
    }
    return PointerGetDatum(make_multirange(TSTZMULTIRANGEOID, lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO),
                                           ranges.size(), ranges.begin()));
}

} // namespace hevo
