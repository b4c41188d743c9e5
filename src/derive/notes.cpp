#include "derive/notes.h"

#include "catalog/cache.h"
#include "catalog/tables.h"
#include "engine/rows.h"
#include "engine/write_watcher.h"

extern "C" {
#include "common/pg_prng.h"
#include "storage/sinval.h"
#include "utils/fmgroids.h"
}

namespace hevo::derive {
namespace {

constexpr const char *kInputs = "derived_inputs";
constexpr const char *kNotes = "notes";

bool same_id(Datum left, Datum right) {
    return memcmp(DatumGetPointer(left), DatumGetPointer(right), UUID_LEN) == 0;
}

Datum copy_of_id(Datum id) {
    return datumCopy(id, false, UUID_LEN);
}

PrivateScan scan_notes(Datum derived, Snapshot snapshot = nullptr) {
    return {kNotes, {{"history", F_UUID_EQ, derived}}, nullptr, snapshot};
}

PrivateScan scan_inputs(Datum derived) {
    return {kInputs, {{"history", F_UUID_EQ, derived}}};
}

PrivateScan scan_dependents(Datum input, SnapshotData &dirty) {
    InitDirtySnapshot(dirty);
    return {kInputs, {{"input", F_UUID_EQ, input}}, "derived_inputs_input", &dirty};
}

// The Column::number of each traced column, which outlasts a rename and a dump.
Datum traced_numbers(const Input &input) {
    const Span<int> numbers = input.traced.list();
    for (int &number : numbers)
        number = input.history->columns[number].number;
    return integer_array(numbers);
}

// Past this, tracing the rows would cost more than it saves.
int64 most_noted_rows(const History &input) {
    Relation table = table_open(input.table, NoLock);
    const auto rows = static_cast<int64>(table->rd_rel->reltuples);
    table_close(table, NoLock);
    return 10000 + std::max<int64>(rows, 0) / 4;
}

PrivateRow new_note(Datum derived) {
    PrivateRow note(kNotes);
    note.set("history", derived);
    note.set_int64("id", pg_prng_int64(&pg_global_prng_state));
    return note;
}

// A note that is being written.
struct Draft {
    Datum derived;
    bool has_periods;
    Datum numbers;
    Span<const Column *> columns;
    Time since = kNever;
    Time until = kDawn;
    ArrayBuildState *bounds = nullptr; // two for each row
    ArrayBuildState *values = nullptr;
};

class NoteTaker final : public WriteWatcher {
public:
    NoteTaker(const History &input, Span<Draft> drafts) : input_(input), drafts_(drafts) {}

    void note(const VersionWrite &write) override;
    void note_anything_changed() override;
    void finish() override;

private:
    void add(Draft &draft, const TupleTableSlot &row, const VersionWrite &write) const;

    const History &input_;
    Span<Draft> drafts_;
    MemoryContext rows_ = new_context("hevo noted rows");
    MemoryContext scratch_ = new_context("hevo noted row");
    int64 room_ = most_noted_rows(input_); // negative once the notes have only their spans
};

void NoteTaker::add(Draft &draft, const TupleTableSlot &row, const VersionWrite &write) const {
    if (draft.has_periods && !read_period(input_, row).ending.active)
        return;
    draft.since = std::min(draft.since, write.since);
    draft.until = std::max(draft.until, write.until);
    if (room_ < 0)
        return;
    if (draft.bounds == nullptr) {
        draft.bounds = initArrayResult(TIMESTAMPTZOID, rows_, false);
        draft.values = initArrayResult(TEXTOID, rows_, false);
    }
    for (const Time bound : {write.since, write.until})
        accumArrayResult(draft.bounds, TimestampTzGetDatum(bound), false, TIMESTAMPTZOID, rows_);
    for (const Column *column : draft.columns) {
        const Cell cell = cell_at(row, column->history_attribute - 1);
        accumArrayResult(draft.values, cell.is_set() ? text_datum(printed(cell.value, column->base_type)) : 0,
                         !cell.is_set(), TEXTOID, rows_);
    }
}

void NoteTaker::note(const VersionWrite &write) {
    constexpr Size kMostBytes = 16 << 20;
    if (write.since >= write.until)
        return;
    if (room_-- == 0 || rows_->mem_allocated > kMostBytes) {
        room_ = -1;
        MemoryContextReset(rows_);
    }
    in_context(scratch_, [&] {
        for (Draft &draft : drafts_) {
            if (write.former != nullptr)
                add(draft, *write.former, write);
            // Most updates only close a version.
            const bool is_same = write.former != nullptr && write.present != nullptr && !draft.has_periods &&
                                 std::all_of(draft.columns.begin(), draft.columns.end(), [&](const Column *column) {
                                     const Cell was = cell_at(*write.former, column->history_attribute - 1);
                                     const Cell is = cell_at(*write.present, column->history_attribute - 1);
                                     return was.state == is.state && was.value == is.value;
                                 });
            if (write.present != nullptr && !is_same)
                add(draft, *write.present, write);
        }
    });
    MemoryContextReset(scratch_);
}

void NoteTaker::note_anything_changed() {
    room_ = -1;
    for (Draft &draft : drafts_) {
        draft.since = kDawn;
        draft.until = kNever;
    }
}

void NoteTaker::finish() {
    for (const Draft &draft : drafts_) {
        if (draft.since >= draft.until)
            continue;
        in_context(scratch_, [&] {
            PrivateRow note = new_note(draft.derived);
            note.set("input", input_.id_datum());
            note.set_int64("since", draft.since);
            note.set_int64("until", draft.until);
            if (room_ >= 0) {
                note.set("columns", draft.numbers);
                note.set("bounds", makeArrayResult(draft.bounds, scratch_));
                note.set("cells", makeArrayResult(draft.values, scratch_));
            }
            note.insert();
        });
    }
    MemoryContextDelete(rows_);
    MemoryContextDelete(scratch_);
}

Span<Draft> drafts_for(const History &input) {
    Vector<Draft> drafts = make_vector<Draft>();
    SnapshotData dirty;
    PrivateScan scan = scan_dependents(input.id_datum(), dirty);
    while (const PrivateRow *row = scan.next()) {
        // A column that was dropped is left out, which the refresh notices.
        Vector<const Column *> columns = make_vector<const Column *>();
        Vector<int> numbers = make_vector<int>();
        for (const int number : integers_in(row->get("columns")))
            for (const Column &column : input.columns)
                if (column.number == number)
                    numbers.push(columns.push(&column)->number);
        drafts.push({copy_of_id(row->get("history")), row->flag("has_periods"), integer_array(numbers), columns});
    }
    scan.close();
    return drafts;
}

WriteWatcher *watch(const History &input) {
    static std::array<Cached<bool>, 61> recent;
    if (!recent[input.table % recent.size()].get([&] { return !drafts_for(input).empty(); }, input.table))
        return nullptr;
    return make<NoteTaker>(input, drafts_for(input));
}

// Afterwards, every transaction that writes the input has read its dependents anew.
void wait_for_writers(const History &input) {
    // An ordinary invalidation would be sent only at our commit.
    SharedInvalidationMessage message{};
    message.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, input.table};
    SendSharedInvalidMessages(&message, 1);
    AcceptInvalidationMessages();

    // This lock lets writers through, and makes autovacuum give way, for which we would otherwise wait too.
    LockRelationOid(input.table, ShareUpdateExclusiveLock);
    UnlockRelationOid(input.table, ShareUpdateExclusiveLock);
    LOCKTAG table;
    SET_LOCKTAG_RELATION(table, MyDatabaseId, input.table);
    WaitForLockers(table, ShareLock, false);
}

} // namespace

void install_note_taking() {
    write_watcher_hook = watch;
}

bool set_inputs(const History &derived, Span<Input *const> inputs) {
    int stored = 0;
    int same = 0;
    PrivateScan scan = scan_inputs(derived.id_datum());
    for (const PrivateRow *row = nullptr; (row = scan.next()) != nullptr; stored++)
        same += static_cast<int>(std::count_if(inputs.begin(), inputs.end(), [&](const Input *input) {
            return same_id(row->get("input"), input->history->id_datum()) &&
                   row->flag("has_periods") == input->has_periods &&
                   datum_image_eq(row->get("columns"), traced_numbers(*input), false, -1);
        }));
    scan.close();
    if (same == stored && same == inputs.size())
        return false;

    scan_inputs(derived.id_datum()).remove_all();
    for (const Input *input : inputs) {
        PrivateRow row(kInputs);
        row.set("history", derived.id_datum());
        row.set("input", input->history->id_datum());
        row.set("columns", traced_numbers(*input));
        row.set("has_periods", BoolGetDatum(input->has_periods));
        row.insert();
    }
    CommandCounterIncrement();
    for (const Input *input : inputs)
        wait_for_writers(*input->history);
    return true;
}

bool has_new_inputs(const History &derived) {
    PrivateScan scan = scan_inputs(derived.id_datum());
    const bool is_new =
        scan.next() != nullptr && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(scan.current()->t_data));
    scan.close();
    return is_new;
}

Span<Oid> inputs_of(Oid derived) {
    Vector<Oid> inputs = make_vector<Oid>();
    const std::optional<pg_uuid_t> id = find_history_id(derived);
    if (!id)
        return inputs;
    PrivateScan scan = scan_inputs(PointerGetDatum(&*id));
    while (const PrivateRow *row = scan.next())
        if (const Oid input = find_history(*DatumGetUUIDP(row->get("input"))); OidIsValid(input))
            inputs.push(input);
    scan.close();
    return inputs;
}

Span<Oid> dependents_of(Oid input, bool with_periods) {
    const std::optional<pg_uuid_t> id = find_history_id(input);
    for (;;) {
        Vector<Oid> dependents = make_vector<Oid>();
        if (!id)
            return dependents;
        TransactionId unfinished = InvalidTransactionId;
        SnapshotData dirty;
        PrivateScan scan = scan_dependents(PointerGetDatum(&*id), dirty);
        while (const PrivateRow *row = scan.next()) {
            unfinished = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : unfinished;
            const Oid derived = find_history(*DatumGetUUIDP(row->get("history")));
            if (OidIsValid(derived) && (with_periods || !row->flag("has_periods")))
                dependents.push(derived);
        }
        scan.close();
        if (!TransactionIdIsValid(unfinished))
            return dependents;
        XactLockTableWait(unfinished, nullptr, nullptr, XLTW_None);
    }
}

void make_stale(Oid derived) {
    if (const std::optional<pg_uuid_t> id = find_history_id(derived))
        new_note(PointerGetDatum(&*id)).insert();
    CommandCounterIncrement();
}

bool has_notes(Oid derived) {
    const std::optional<pg_uuid_t> id = find_history_id(derived);
    if (!id)
        return false;
    PrivateScan scan = scan_notes(PointerGetDatum(&*id));
    const bool has_any = scan.next() != nullptr;
    scan.close();
    return has_any;
}

void drop_notes(const History &derived) {
    scan_notes(derived.id_datum()).remove_all();
}

void drop_unclaimed_notes(const History &input) {
    PrivateScan scan(kNotes, {});
    while (const PrivateRow *note = scan.next())
        if (same_id(note->find("input").value_or(note->get("history")), input.id_datum()) &&
            !OidIsValid(find_history(*DatumGetUUIDP(note->get("history")))))
            scan.remove_current();
    scan.close();
}

Notes::Notes(const History &derived) : derived_(derived) {
    PrivateScan scan = scan_notes(derived.id_datum(), GetActiveSnapshot());
    for (const PrivateRow *note = nullptr; (note = scan.next()) != nullptr; count_++)
        ask_for_rebuild_ = ask_for_rebuild_ || !note->find("input");
    scan.close();
}

void Notes::remove() const {
    scan_notes(derived_.id_datum(), GetActiveSnapshot()).remove_all();
}

namespace {

TupleDesc layout_of_notes(const Input &input) {
    const Span<int> places = input.traced.list();
    TupleDesc layout = CreateTemplateTupleDesc(places.size() + 2);
    AttrNumber attribute = 0;
    for (const char *bound : {"__since", "__until"})
        TupleDescInitEntry(layout, ++attribute, bound, TIMESTAMPTZOID, -1, 0);
    for (const int place : places) {
        const Column &column = input.history->columns[place];
        TupleDescInitEntry(layout, ++attribute, column.name, column.base_type, -1, 0);
        TupleDescInitEntryCollation(layout, attribute, column.type.collation);
    }
    return layout;
}

void add_rows(const PrivateRow &note, const Stage &stage) {
    const int width = stage.layout->natts;
    const Span<Datum> values = make_array<Datum>(width);
    const Span<bool> nulls = make_array<bool>(width);
    ArrayIterator bounds = array_create_iterator(DatumGetArrayTypeP(note.get("bounds")), 0, nullptr);
    ArrayIterator cells = array_create_iterator(DatumGetArrayTypeP(note.get("cells")), 0, nullptr);
    while (array_iterate(bounds, &values[0], &nulls[0]) && array_iterate(bounds, &values[1], &nulls[1])) {
        CHECK_FOR_INTERRUPTS();
        for (int i = 2; i < width; i++) {
            if (!array_iterate(cells, &values[i], &nulls[i]))
                elog(ERROR, "a note has too few values");
            if (!nulls[i])
                values[i] = parsed(TextDatumGetCString(values[i]), TupleDescAttr(stage.layout, i)->atttypid);
        }
        tuplestore_putvalues(stage.rows, stage.layout, values.begin(), nulls.begin());
    }
}

} // namespace

Span<const InputChanges> Notes::read(Span<Input *const> inputs, Stages &stages) const {
    Vector<InputChanges> all = make_vector<InputChanges>();
    MemoryContext per_note = new_context("hevo note");
    for (const Input *input : inputs) {
        InputChanges changes{input, kNever, kDawn, &stages.add(layout_of_notes(*input))};
        const int64 most_rows = 2 * most_noted_rows(*input->history);
        PrivateScan scan = scan_notes(derived_.id_datum(), GetActiveSnapshot());
        while (const PrivateRow *note = scan.next()) {
            if (!same_id(note->get("input"), input->history->id_datum()))
                continue;
            changes.since = std::min(changes.since, DatumGetTimestampTz(note->get("since")));
            changes.until = std::max(changes.until, DatumGetTimestampTz(note->get("until")));
            in_context(per_note, [&] {
                const std::optional<Datum> numbers = note->find("columns");
                if (changes.rows != nullptr && changes.rows->count() < most_rows && numbers &&
                    datum_image_eq(*numbers, traced_numbers(*input), false, -1))
                    add_rows(*note, *changes.rows);
                else
                    changes.rows = nullptr;
            });
            MemoryContextReset(per_note);
        }
        scan.close();
        if (changes.since < changes.until)
            all.push(changes);
    }
    MemoryContextDelete(per_note);
    return all;
}

} // namespace hevo::derive
