#include "derive/difference.h"

#include "engine/rows.h"
#include "engine/writer.h"

namespace hevo::derive {
namespace {

// Both stages of an Outcome have these columns, and then the targets' values. They are sorted by key and start.
enum Field {
    kSince,
    kUntil,
    kIsPreceded, // at once, by another version of its key
    kIsFollowed,
    kRow,
    kFirstValue
};

Time before(Time time) {
    return time == kDawn ? time : time - kMillisecond;
}

Time after(Time time) {
    return time == kNever ? time : time + kMillisecond;
}

const char *stored_versions(const History &history, Span<const Target> targets, const Region &region, bool reads_all,
                            const Evaluator &evaluator) {
    SqlList values("");
    SqlList conditions(" AND ");
    for (const Target &target : targets)
        values.add("h.%s AS v%d, ", quote_identifier(history.column_names[target.place]), target.place);
    if (!reads_all)
        conditions.add("hevo.valid_during(h.*, %s, %s)", time_literal(before(region.since)),
                       time_literal(after(region.until)));
    for (int i = 0; i < region.columns.size(); i++) {
        const Target *target = std::find_if(targets.begin(), targets.end(), [&](const Target &one) {
            return one.column == region.columns[i] && history.is_key_column(one.place);
        });
        const char *name = psprintf("h.%s", quote_identifier(history.column_names[target->place]));
        conditions.add("%s", evaluator.equals(target->column, name, psprintf("r.k%d", i)));
    }
    if (region.keys != nullptr)
        conditions.add("hevo.valid_during(h.*, r.since - interval '1 ms', r.until + interval '1 ms')");
    const auto [since, until] = version_bounds(history);
    return psprintf("SELECT %s AS since, %s AS until, h.__hevo_op_type <> 'I' AS is_preceded, "
                    "NOT (h.__hevo__marked_deleted OR h.__hevo__is_active) AS is_followed, h.ctid AS place, "
                    "%sr.since AS region_since, r.until AS region_until FROM %s h, %s r WHERE %s",
                    since, until, values.sql(), history.name, region.spans(), conditions.sql("true"));
}

} // namespace

Outcome compare(const History &history, Span<const Target> targets, const char *rows, const Region &region,
                bool reads_all, const Evaluator &evaluator, Stages &stages) {
    SqlList order;
    for (const int place : history.key)
        order.add("v%d", place);
    SqlList values("");
    SqlList computed("");
    for (const Target &target : targets) {
        const ColumnType type = history.columns[target.place].type;
        values.add(", v%d", target.place);
        computed.add(", %s::%s%s AS v%d", name_of(target.column), type_name(type.oid), collate_clause(type.collation),
                     target.place);
    }
    const Stage &stored = stages.keep(psprintf(
        "%s ORDER BY %s, since", stored_versions(history, targets, region, reads_all, evaluator), order.sql()));
    SqlList parts(" UNION ALL ");
    parts.add("SELECT since, until, false, false, NULL::tid%s FROM (%s) x", computed.sql(), rows);
    if (stored.count() > 0 && (region.keys != nullptr || region.since != kDawn))
        parts.add("SELECT since, least(until, region_since), is_preceded, false, NULL%s FROM %s "
                  "WHERE since < region_since",
                  values.sql(), stored.name);
    if (stored.count() > 0 && (region.keys != nullptr || region.until != kNever))
        parts.add("SELECT greatest(since, region_until), until, false, is_followed, NULL%s FROM %s "
                  "WHERE until > region_until",
                  values.sql(), stored.name);
    return {&stages.keep(psprintf("%s ORDER BY %s, since", parts.sql(), order.sql())), &stored};
}

namespace {

struct Piece {
    Time since;
    Time until;
    bool is_preceded;
    bool is_followed;
    Cell *cells;
    RowHandle handle;
};

// Goes through a stage.
class PieceReader {
public:
    PieceReader(const History &history, Span<const Target> targets, const Stage &stage)
        : targets_(targets), stage_(stage) {
        for (int i = 0; i < 2; i++) {
            rows_[i] = MakeSingleTupleTableSlot(stage.layout, &TTSOpsMinimalTuple);
            pieces_[i].cells = make_array<Cell>(history.columns.size()).begin();
        }
        tuplestore_select_read_pointer(stage.rows, 0);
        advance();
    }

    // nullptr at the end.
    const Piece *current() const { return TupIsNull(rows_[turn_]) ? nullptr : &pieces_[turn_]; }
    // Keeps the current piece readable while any number of others are skipped.
    const Piece &take() {
        turn_ = 1 - turn_;
        advance();
        return pieces_[1 - turn_];
    }
    void advance();

private:
    Span<const Target> targets_;
    const Stage &stage_;
    std::array<TupleTableSlot *, 2> rows_{};
    std::array<Piece, 2> pieces_{};
    int turn_ = 0;
};

void PieceReader::advance() {
    CHECK_FOR_INTERRUPTS();
    TupleTableSlot *row = rows_[turn_];
    if (!in_context(row->tts_mcxt, [&] { return tuplestore_gettupleslot(stage_.rows, true, false, row); }))
        return;
    slot_getallattrs(row);
    Piece &piece = pieces_[turn_];
    piece.since = DatumGetTimestampTz(row->tts_values[kSince]);
    piece.until = DatumGetTimestampTz(row->tts_values[kUntil]);
    piece.is_preceded = DatumGetBool(row->tts_values[kIsPreceded]);
    piece.is_followed = DatumGetBool(row->tts_values[kIsFollowed]);
    if (!row->tts_isnull[kRow])
        piece.handle = Table::handle_of(*reinterpret_cast<ItemPointer>(DatumGetPointer(row->tts_values[kRow])));
    for (int i = 0; i < targets_.size(); i++)
        piece.cells[targets_[i].place] = cell_at(*row, kFirstValue + i);
}

class DifferenceWriter {
public:
    DifferenceWriter(const History &history, Span<const Target> targets, const Outcome &outcome, LoadId load,
                     Progress &progress)
        : history_(history), targets_(targets), load_(load), progress_(progress),
          wanted_(history, targets, *outcome.wanted), stored_(history, targets, *outcome.stored),
          table_(history, history.table, view_), writer_(table_, progress) {
        for (const int place : history.key)
            comparisons_.push(
                &lookup_type_cache(history.columns[place].type.oid, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo);
    }

    Tally write(Time horizon);

private:
    int compare_keys(const Piece &left, const Piece &right) const;
    bool has_same_values(const Piece &left, const Piece &right) const;
    void check_key(const Piece &piece) const;
    const char *spelled_key(const Piece &piece) const;
    Piece next_version();
    void replace_stored(const Piece &version);
    Version version_of(const Piece &piece) const;
    void update(const Piece &stored, const Piece &version);
    void remove_stored();

    const History &history_;
    Span<const Target> targets_;
    LoadId load_;
    Progress &progress_;
    HistorySchema schema_{history_};
    Vector<FmgrInfo *> comparisons_ = make_vector<FmgrInfo *>();
    Time now_ = GetCurrentTimestamp();
    ReadView view_ = ReadView::of_statement();
    PieceReader wanted_;
    PieceReader stored_;
    Table table_;
    Writer writer_;
    Tally tally_;
    bool next_is_preceded_ = false;
};

int DifferenceWriter::compare_keys(const Piece &left, const Piece &right) const {
    for (int i = 0; i < history_.key.size(); i++) {
        const int place = history_.key[i];
        if (const int order = DatumGetInt32(FunctionCall2Coll(comparisons_[i], history_.columns[place].type.collation,
                                                              left.cells[place].value, right.cells[place].value)))
            return order;
    }
    return 0;
}

bool DifferenceWriter::has_same_values(const Piece &left, const Piece &right) const {
    return std::all_of(targets_.begin(), targets_.end(), [&](const Target &target) {
        return schema_.compare(target.place, left.cells[target.place], right.cells[target.place]) == 0;
    });
}

const char *DifferenceWriter::spelled_key(const Piece &piece) const {
    SqlList names;
    SqlList values;
    for (const int place : history_.key) {
        const Cell &cell = piece.cells[place];
        names.add("%s", history_.column_names[place]);
        values.add("%s", cell.is_set() ? abridged(printed(cell.value, history_.columns[place].base_type)) : "null");
    }
    return psprintf("(%s)=(%s)", names.sql(), values.sql());
}

void DifferenceWriter::check_key(const Piece &piece) const {
    if (std::any_of(history_.key.begin(), history_.key.end(), [&](int place) { return !piece.cells[place].is_set(); }))
        ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                errmsg("the query of history %s gives a row with key %s at %s", history_.name, spelled_key(piece),
                       timestamptz_to_str(piece.since)),
                errhint("A key cannot be NULL. Leave such rows out with WHERE, or give them a value with coalesce."));
}

// Joins the pieces that follow each other with equal values.
Piece DifferenceWriter::next_version() {
    Piece version = wanted_.take();
    check_key(version);
    version.is_preceded |= std::exchange(next_is_preceded_, false);
    for (const Piece *next = nullptr; (next = wanted_.current()) != nullptr; wanted_.advance()) {
        check_key(*next);
        if (next->since > version.until || compare_keys(version, *next) != 0)
            break;
        if (next->since < version.until)
            ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                    errmsg("the query of history %s gives two rows with key %s at %s", history_.name,
                           spelled_key(version), timestamptz_to_str(next->since)),
                    errhint("Add the columns that tell them apart to the key, or choose one with DISTINCT ON."));
        if (!has_same_values(version, *next)) {
            version.is_followed = next_is_preceded_ = true;
            break;
        }
        version.until = next->until;
        version.is_followed = next->is_followed;
    }
    return version;
}

Version DifferenceWriter::version_of(const Piece &piece) const {
    Version version;
    version.valid_from = piece.since;
    if (piece.until != kNever)
        version.ending = piece.is_followed ? Ending::replaced_at(piece.until) : Ending::deleted_at(piece.until);
    version.began.time = piece.since;
    version.began.ingested_at = now_;
    version.began.load = load_;
    version.began.cells = piece.cells;
    version.began.op = piece.is_preceded ? Op::Update : Op::Insert;
    return version;
}

void DifferenceWriter::update(const Piece &stored, const Piece &version) {
    const bool begins_alike =
        stored.since == version.since && stored.is_preceded == version.is_preceded && has_same_values(stored, version);
    if (begins_alike && stored.until == version.until && stored.is_followed == version.is_followed)
        return;
    const Version written = version_of(version);
    TupleTableSlot *row = table_.stored_row(stored.handle);
    if (begins_alike)
        write_ending(history_, written.ending, now_, *row);
    else
        write_version(history_, written, now_, *row);
    writer_.update(stored.handle, row);
    tally_.changed++;
    tally_.deleted += static_cast<int>(written.ending.deleted && !version_of(stored).ending.deleted);
}

void DifferenceWriter::remove_stored() {
    writer_.remove(stored_.current()->handle);
    tally_.removed++;
    stored_.advance();
}

// Deals with the stored versions that begin before this one ends. One of them may become it.
void DifferenceWriter::replace_stored(const Piece &version) {
    bool is_written = false;
    while (const Piece *stored = stored_.current()) {
        const int order = compare_keys(*stored, version);
        if (order > 0 || (order == 0 && stored->since >= version.until))
            break;
        // A version whose start moves back keeps its row, and so its surrogate key.
        const bool can_become_it = order == 0 && !is_written && stored->since >= version.since &&
                                   (stored->since == version.since || has_same_values(*stored, version));
        if (can_become_it) {
            update(*stored, version);
            stored_.advance();
            is_written = true;
        } else {
            remove_stored();
        }
    }
    if (is_written)
        return;
    const Version written = version_of(version);
    TupleTableSlot *row = table_.blank_row();
    write_version(history_, written, now_, *row);
    writer_.insert(row);
    tally_.added++;
    tally_.deleted += static_cast<int>(written.ending.deleted);
}

Tally DifferenceWriter::write(Time horizon) {
    MemoryContext per_version = new_context("hevo derived version");
    in_context(per_version, [&] {
        while (wanted_.current() != nullptr) {
            Piece version = next_version();
            version.is_preceded = version.is_preceded && version.since != horizon;
            if (version.until > horizon)
                replace_stored(version);
            progress_.count_record();
            MemoryContextReset(per_version);
        }
        while (stored_.current() != nullptr) {
            remove_stored();
            MemoryContextReset(per_version);
        }
    });
    MemoryContextDelete(per_version);
    writer_.finish();
    table_.close();
    view_.close();
    return tally_;
}

} // namespace

Tally write_difference(const History &history, Span<const Target> targets, const Outcome &outcome, Time horizon,
                       LoadId load, Progress &progress) {
    return DifferenceWriter(history, targets, outcome, load, progress).write(horizon);
}

} // namespace hevo::derive
