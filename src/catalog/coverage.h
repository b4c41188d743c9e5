// Coverage: the instants at which a history's versions are what its source held.
//
// What is stored is the rest, as lapses: half-open spans, each with its cause. A history that is only loaded has none
// until it is pruned. One that tracks or follows a table has a first lapse, which ends when that began, and another for
// each time that changes went unrecorded. The present lapse, if there is one, has no end yet.
//
// Two bounds are worked out when they are asked for. A followed table is covered as far as its follow has synced. A
// history that an earlier release tracked or followed has no first lapse, and counts as covered from its last copy of
// the table: the log does not tell what happened between two copies. TRUNCATE forgets the lapses with the log, so after
// it the same rule leaves nothing covered until the next copy.
//
// The functions that write check no rights. They can be called in the midst of DDL, and do nothing for a table that is
// not a history.
#pragma once

#include "catalog/history.h"
#include "core/event.h"

namespace hevo {

struct Lapse {
    enum class Cause {
        NotBegun, // before tracking or following began
        Detached, // hevo.detach, hevo.unfollow, or the table left its publication
        Disabled, // the table's triggers were off
        Gap,      // a follow missed changes
        Pruned,
        NotSynced,  // never stored
        Future,     // likewise
        ColumnOnly, // one column's values of that time are elsewhere, or were not kept
        NotAdded,   // the source lacked one column, which is no reason to refuse
    };

    Cause cause;
    Time since;
    Time until;
    int column = -1; // a Column::number, for the last two causes
    // If the history had yet to gain the column, the name that it will get. Its number is then at least `column`.
    const char *name = "";

    bool holds(Time instant) const { return since <= instant && (instant < until || until == kNever); }
};

// From `at` on, the versions equal the source. Call it after each full copy. It ends the present lapse, and does
// nothing if there is none. kDawn says that the table was seen being made.
void begin_coverage(Oid history, Time at);

// From `at` on, changes may be missing. Does nothing during a lapse. The cause is Detached, Disabled or Gap.
void end_coverage(Oid history, Lapse::Cause cause, Time at);

// The history's column of this name does not hold the source's values from before `at`.
void begin_column_coverage(Oid history, const char *column, Time at);

// The source has gained a column, which the history has or will get under this name.
void record_added_column(Oid history, const char *name, Time at);

void record_prune(Oid history, Time before);
// For a derived history, whose past can come back: it is pruned exactly as far as its inputs are. kDawn is not at all.
void replace_prune(Oid history, Time before);
// A history that tracks or follows has then lost all its past, and is not covered until its next copy.
void record_truncated_partition(Oid history);

// kDawn if it was never pruned, or is no history.
Time pruned_before(Oid history);

// Raises an error if the history was pruned after the instant.
void check_not_pruned(Oid history, Time instant);
void check_not_pruned(const History &history, Time instant);

class Coverage {
public:
    explicit Coverage(Oid history);

    // For a tracked table, whose later rows are anybody's guess.
    void end_at_present();

    // These raise an error that names the table that is read, and the nearest instant that would do.
    void check(Oid table, Time instant) const;
    void check_column(Oid table, AttrNumber attribute, const Column &column, Time instant) const;

    bool covers(Time instant) const { return lapse_at(instant, -1) == nullptr; }
    // When the source gained the column. Empty if it had it all along, or an earlier release added it.
    std::optional<Time> added_at(const Column &column) const;
    bool came_after(const Column &column, Time instant) const { return instant < added_at(column).value_or(kDawn); }
    Datum as_multirange() const;

private:
    struct Stretch {
        Time since;
        Time until;
    };

    const Lapse *lapse_at(Time instant, int column) const;
    Vector<Stretch> covered(int column) const;
    [[noreturn]] void refuse(const char *subject, const Lapse &lapse, Time instant) const;

    Oid history_;
    Vector<Lapse> lapses_;
};

} // namespace hevo
