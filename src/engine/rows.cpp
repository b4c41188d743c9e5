#include "engine/rows.h"

#include "catalog/ids.h"
#include "catalog/soundness.h"
#include "engine/kept_columns.h"

namespace hevo {
namespace {

Op op_in(const Cell &cell) {
    const std::string_view letter = cell.is_set() ? view_of(cell.value) : "";
    if (letter == "I")
        return Op::Insert;
    return letter == "R" ? Op::Read : Op::Update;
}

bool is_true(const Cell &cell) {
    return cell.is_set() && DatumGetBool(cell.value);
}

void read_cells(const History &history, const TupleTableSlot &row, AttrNumber Column::*attribute, Cell *cells) {
    for (int i = 0; i < history.columns.size(); i++) {
        const AttrNumber number = history.columns[i].*attribute;
        cells[i] = number != InvalidAttrNumber ? cell_at(row, number - 1) : Cell{};
    }
}

// A payload id follows the values, which a late event may change. So it counts as absent, and is computed anew.
void forget_payload_id(const History &history, Cell *cells) {
    if (history.id_strategy != IdStrategy::Payload || history.is_identified_by_id())
        return;
    Cell &id = cells[history.id_column];
    if (id.is_set() && view_of(id.value) == view_of(computed_id(history, cells).value))
        id = {};
}

void write_cell(const History &history, const Cell *cells, int column, TupleTableSlot &row) {
    const AttrNumber attribute = history.columns[column].history_attribute;
    if (attribute == InvalidAttrNumber)
        return;
    const bool lacks_id = column == history.id_column && !cells[column].is_set();
    put_cell(row, attribute - 1, lacks_id ? computed_id(history, cells) : cells[column]);
}

void write_beginning(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row) {
    const auto put = [&](Meta meta, const Cell &cell) { put_cell(row, history.meta[meta] - 1, cell); };
    const Event &began = version.began;
    for (int column = 0; column < history.columns.size(); column++)
        write_cell(history, began.cells, column, row);
    // A snapshot's row may have been recalled from an earlier version, with that one's actor.
    if (history.audit && began.origin == Origin::Snapshot)
        for (const int column : {history.audit->actor, history.audit->transaction})
            put_cell(row, history.columns[column].history_attribute - 1, {});
    put(kValidFrom, cell_of(version.valid_from));
    put(kOpType, Cell::of(text_datum({reinterpret_cast<const char *>(&began.op), 1})));
    put(kSourceModifiedAt, cell_of(began.own_time()));
    put(kSequence, cell_of(began.sequence));
    put(kIngestedAt, cell_of(began.ingested_at));
    put(kLoadId, load_cell(began.load));
    if (history.kept.any)
        write_kept_beginning(history, version, loaded_at, row);
}

// A bit for each unchanged column, by Column::number. NULL if there is none.
Cell unchanged_mask(const History &history, const Cell *cells) {
    bytea *mask = nullptr;
    for (int i = 0; i < history.columns.size(); i++) {
        if (!cells[i].is_unchanged())
            continue;
        if (mask == nullptr) {
            const int size = VARHDRSZ + BITMAPLEN(history.columns_known);
            mask = static_cast<bytea *>(palloc0(size));
            SET_VARSIZE(mask, size);
        }
        const int number = history.columns[i].number;
        reinterpret_cast<bits8 *>(VARDATA(mask))[number / BITS_PER_BYTE] |= 1U << (number % BITS_PER_BYTE);
    }
    return cell_unless_null(PointerGetDatum(mask));
}

void apply_unchanged_mask(const History &history, Datum mask, Cell *cells) {
    const std::string_view bits = view_of(mask);
    for (int i = 0; i < history.columns.size(); i++) {
        const int number = history.columns[i].number;
        if (number >= 0 && number < static_cast<int>(bits.size()) * BITS_PER_BYTE &&
            (static_cast<bits8>(bits[number / BITS_PER_BYTE]) & (1U << (number % BITS_PER_BYTE))) != 0)
            cells[i] = Cell::unchanged();
    }
}

[[noreturn]] void refuse_version(const History &history, const Cell *cells) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("history %s has a version of %s with an impossible period", history.name,
                   spelled_identity(history, cells)),
            errhint("Find such rows with hevo.verify, and correct them."));
}

} // namespace

void read_values(const History &history, const TupleTableSlot &version, Cell *cells) {
    read_cells(history, version, &Column::history_attribute, cells);
}

int width_of_period_and_values(const History &history) {
    AttrNumber last = *std::max_element(&history.meta[kValidFrom], &history.meta[kMarkedDeleted] + 1);
    for (const Column &column : history.columns)
        last = std::max(last, column.history_attribute);
    return last;
}

Version read_period(const History &history, const TupleTableSlot &row) {
    const auto get = [&](Meta meta) { return cell_at(row, history.meta[meta] - 1); };
    Version version;
    version.valid_from = number_in(get(kValidFrom)).value_or(kDawn);
    version.ending = {number_in(get(kValidTo)).value_or(kEndMarker), is_true(get(kIsActive)),
                      is_true(get(kMarkedDeleted))};
    return version;
}

Version read_period_and_values(const History &history, const TupleTableSlot &row, Cell *cells) {
    read_values(history, row, cells);
    forget_payload_id(history, cells);
    Version version = read_period(history, row);
    // Only an edit by hand gives these, and the walk along a timeline would not end.
    const bool is_sound = version.valid_from != kDawn && version.valid_from <= version.ending.valid_to &&
                          millisecond_of(version.valid_from) == version.valid_from &&
                          (version.ending.active || millisecond_of(version.ending.valid_to) == version.ending.valid_to);
    if (!is_sound)
        refuse_version(history, cells);
    version.began.cells = cells;
    return version;
}

Version read_version(const History &history, const TupleTableSlot &row, Cell *cells) {
    const auto get = [&](Meta meta) { return cell_at(row, history.meta[meta] - 1); };
    Version version = read_period_and_values(history, row, cells);
    Event &began = version.began;
    // The own time of an event that the log has moved is earlier. Any other that does not fit was edited by hand.
    Time own_time = number_in(get(kSourceModifiedAt)).value_or(version.valid_from);
    if (!IS_VALID_TIMESTAMP(own_time) || own_time >= version.valid_from + kMillisecond)
        own_time = version.valid_from;
    began.time = std::max(own_time, version.valid_from);
    began.moved_by = began.time - own_time;
    began.sequence = number_in(get(kSequence));
    began.ingested_at = number_in(get(kIngestedAt)).value_or(began.time);
    began.load = number_in(get(kLoadId)).value_or(kNoLoad);
    began.op = op_in(get(kOpType));
    return version;
}

Memo read_memo(const History &history, const TupleTableSlot &row, Cell *cells) {
    namespace at = memo_column;
    const auto get = [&](at::Name name) {
        return history.memo_meta[name] != InvalidAttrNumber ? cell_at(row, history.memo_meta[name] - 1) : Cell{};
    };
    read_cells(history, row, &Column::memo_attribute, cells);
    if (const Cell mask = get(at::kUnchanged); mask.is_set())
        apply_unchanged_mask(history, mask.value, cells);

    Memo memo;
    memo.millisecond = number_in(get(at::kMillisecond)).value_or(0);
    memo.place = DatumGetInt32(get(at::kPlace).value);
    memo.omits_values = is_true(get(at::kOmitsValues));
    memo.began = is_true(get(at::kBegan));
    Event &event = memo.event;
    event.moved_by = number_in(get(at::kMovedBy)).value_or(0);
    event.time = number_in(get(at::kTime)).value_or(memo.millisecond) + event.moved_by;
    event.log = {number_in(get(at::kLog)).value_or(0), number_in(get(at::kSkew)).value_or(0)};
    if (const Cell subsequence = get(at::kSubsequence); subsequence.is_set())
        event.subsequence = view_of(subsequence.value);
    event.names_row = is_true(get(at::kNamesRow));
    event.sequence = number_in(get(at::kSequence));
    event.ingested_at = number_in(get(at::kIngestedAt)).value_or(event.time);
    event.load = number_in(get(at::kLoadId)).value_or(kNoLoad);
    event.op = static_cast<Op>(DatumGetChar(get(at::kOp).value));
    event.origin = static_cast<Origin>(DatumGetChar(get(at::kOrigin).value));
    event.annotation = get(at::kAnnotation).value;
    event.cells = cells;
    return memo;
}

void write_identity(const History &history, const Cell *cells, TupleTableSlot &row) {
    for (const IdentityColumn &identity : history.identity)
        write_cell(history, cells, identity.column, row);
}

void write_version(const History &history, const Version &version, Time loaded_at, TupleTableSlot &row) {
    write_beginning(history, version, loaded_at, row);
    write_ending(history, version.ending, loaded_at, row);
}

void write_ending(const History &history, const Ending &ending, Time loaded_at, TupleTableSlot &row) {
    const auto put = [&](Meta meta, const Cell &cell) { put_cell(row, history.meta[meta] - 1, cell); };
    put(kValidTo, cell_of(ending.valid_to));
    put(kIsActive, Cell::of(BoolGetDatum(ending.active)));
    put(kMarkedDeleted, Cell::of(BoolGetDatum(ending.deleted)));
    put(kLoadedAt, cell_of(loaded_at));
    if (history.kept.any)
        write_kept_ending(history, ending, row);
}

bool only_ending_differs(const Version &stored, const Version &version) {
    return stored.valid_from == version.valid_from && stored.cells() == version.cells() &&
           stored.began.has_stamp_of(version.began);
}

void rewrite_version(const HistorySchema &schema, const History &history, const Version &stored, const Version &version,
                     Time loaded_at, TupleTableSlot &row) {
    write_ending(history, version.ending, loaded_at, row);
    if (stored.valid_from != version.valid_from || !stored.began.has_stamp_of(version.began) ||
        !schema.same_tracked(stored.cells(), version.cells())) {
        write_beginning(history, version, loaded_at, row);
        return;
    }
    for (int column = 0; schema.has_untracked() && column < schema.width(); column++)
        if (schema.role(column) == Role::Untracked)
            write_cell(history, version.cells(), column, row);
}

void write_memo(const History &history, const Memo &memo, TupleTableSlot &row) {
    namespace at = memo_column;
    const auto put = [&](at::Name name, const Cell &cell) {
        if (cell.is_set() && history.memo_meta[name] == InvalidAttrNumber)
            refuse_damaged(history,
                           psprintf("Its memo table has no room for column \"%s\".", at::kDefinitions[name].name));
        if (cell.is_set())
            put_cell(row, history.memo_meta[name] - 1, cell);
    };
    const auto put_unless_zero = [&](at::Name name, int64 number) {
        put(name, number != 0 ? cell_of(number) : Cell{});
    };
    const Event &event = memo.event;
    for (int i = 0; i < history.columns.size(); i++)
        if (!memo.omits_values || history.roles[i] == Role::Carried)
            put_cell(row, history.columns[i].memo_attribute - 1, event.cells[i]);
    put(at::kMillisecond, cell_of(memo.millisecond));
    put(at::kPlace, Cell::of(Int32GetDatum(memo.place)));
    put(at::kTime, cell_of(event.own_time()));
    put(at::kSequence, cell_of(event.sequence));
    put(at::kIngestedAt, cell_of(event.ingested_at));
    put(at::kLoadId, load_cell(event.load));
    put(at::kOp, Cell::of(CharGetDatum(static_cast<char>(event.op))));
    put(at::kOrigin, Cell::of(CharGetDatum(static_cast<char>(event.origin))));
    put(at::kOmitsValues, Cell::of(BoolGetDatum(memo.omits_values)));
    put(at::kBegan, Cell::of(BoolGetDatum(memo.began)));
    put(at::kUnchanged, unchanged_mask(history, event.cells));
    put(at::kAnnotation, cell_unless_null(event.annotation));
    put_unless_zero(at::kMovedBy, event.moved_by);
    put_unless_zero(at::kLog, event.log.id);
    put_unless_zero(at::kSkew, event.log.skew);
    put(at::kSubsequence, event.subsequence.empty() ? Cell{} : Cell::of(text_datum(event.subsequence)));
    put(at::kNamesRow, event.names_row ? Cell::of(BoolGetDatum(true)) : Cell{});
}

} // namespace hevo
