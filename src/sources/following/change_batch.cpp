#include "sources/following/change_batch.h"

#include "catalog/values.h"
#include "engine/key_change.h"
#include "sources/following/table_decoder.h"
#include "sources/loading/changes.h"

extern "C" {
#include "libpq/pqformat.h"
#include "replication/logicalproto.h"
}

namespace hevo {
namespace {

// A ReceivedChange, as it is stored.
enum Field { kTime, kSequenceField, kTransaction, kLayout, kMessage, kFieldCount };

TupleDesc stored_layout() {
    static TupleDesc layout = nullptr;
    if (layout == nullptr) {
        constexpr std::array<Oid, kFieldCount> kTypes{TIMESTAMPTZOID, INT8OID, INT8OID, INT4OID, BYTEAOID};
        TupleDesc made = in_context(TopMemoryContext, [] { return CreateTemplateTupleDesc(kFieldCount); });
        for (int i = 0; i < kFieldCount; i++)
            TupleDescInitEntry(made, static_cast<AttrNumber>(i + 1), nullptr, kTypes[i], -1, 0);
        layout = made;
    }
    return layout;
}

ReceivedChange change_in(const TupleTableSlot *row) {
    const Datum *values = row->tts_values;
    return {{DatumGetTimestampTz(values[kTime]), DatumGetInt64(values[kSequenceField]),
             DatumGetUInt64(values[kTransaction])},
            DatumGetInt32(values[kLayout]),
            view_of(values[kMessage])};
}

Span<SentValue> values_in(const LogicalRepTupleData &tuple, const Layout &layout) {
    if (tuple.ncols != layout.columns.size())
        ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
                errmsg("the source sent %d columns, not %d", tuple.ncols, layout.columns.size()));
    const Span<SentValue> values = make_array<SentValue>(tuple.ncols);
    for (int i = 0; i < tuple.ncols; i++)
        if (tuple.colstatus[i] == LOGICALREP_COLUMN_UNCHANGED)
            values[i].state = Given::State::Unchanged;
        else if (tuple.colstatus[i] != LOGICALREP_COLUMN_NULL)
            values[i] = {Given::State::Set,
                         {tuple.colvalues[i].data, static_cast<std::size_t>(tuple.colvalues[i].len)}};
    return values;
}

// A delete has only the row before. An insert has only the row after, as has an update that leaves the identity alone.
struct Rows {
    SentRow before;
    SentRow after;
};

Rows rows_in(std::string_view text, const Layout &layout) {
    StringInfoData message{const_cast<char *>(text.data()), static_cast<int>(text.size()), 0, 0};
    LogicalRepTupleData before{};
    LogicalRepTupleData after{};
    const int kind = pq_getmsgbyte(&message);
    if (kind == LOGICAL_REP_MSG_DELETE) {
        logicalrep_read_delete(&message, &before);
        return {values_in(before, layout), {}};
    }
    bool has_before = false;
    if (kind == LOGICAL_REP_MSG_INSERT)
        logicalrep_read_insert(&message, &after);
    else
        logicalrep_read_update(&message, &has_before, &before, &after);
    const Span<SentValue> values = values_in(after, layout);
    if (!has_before)
        return {{}, values};

    const SentRow old = values_in(before, layout);
    for (int i = 0; i < values.size(); i++)
        if (values[i].state == Given::State::Unchanged && old[i].state == Given::State::Set)
            values[i] = old[i];
    return {old, values};
}

class ChangeDecoder final : public TableDecoder {
public:
    ChangeDecoder(const FollowedTable &table, Span<const Layout> layouts, int64 loaded_sequence, int64 last_sequence)
        : TableDecoder(table), layouts_(layouts), readers_(make_array<RowReader *>(layouts.size())),
          loaded_sequence_(loaded_sequence), last_sequence_(last_sequence) {}

    // The columns that came and went between two looks at the catalog.
    Span<const NewColumn> new_columns(const History &history) override {
        Vector<NewColumn> columns = make_vector<NewColumn>();
        for (const Layout &layout : layouts_)
            for (const SentColumn &sent : layout.columns)
                if (sent.followed == nullptr && takes_unknown_column(history, table_, sent.name) &&
                    find_name(history.column_names, sent.name) < 0 &&
                    std::none_of(columns.begin(), columns.end(),
                                 [&](const NewColumn &added) { return same_name(added.name, sent.name); }))
                    columns.push({sent.name, {TEXTOID}});
        return columns;
    }

    void bind(EventBuilder &builder) override { builder_ = &builder; }

    void decode(TupleTableSlot *row, Vector<Event> &events) override {
        const ReceivedChange change = change_in(row);
        if (change.stamp.sequence <= loaded_sequence_ || change.stamp.sequence > last_sequence_)
            return;
        if (change.message[0] == LOGICAL_REP_MSG_TRUNCATE) {
            Draft draft(builder_->history());
            events.push(builder_->truncate(stamp(draft, Op::Delete, change)));
            return;
        }
        RowReader &reader = reader_for(change.layout);
        const Rows rows = rows_in(change.message, layouts_[change.layout]);
        if (!reader.has_key(rows.after) ||
            (change.message[0] != LOGICAL_REP_MSG_INSERT && !reader.tells_old_key(rows.before))) {
            copy_reason = "gap: changes came without the key";
            return;
        }
        decode_row(reader, rows.after.empty() ? rows.before : rows.after,
                   [&] { add_events(change, rows, reader, events); });
    }

    const char *copy_reason = nullptr;

private:
    // A change of key is a delete and then an insert.
    Draft &stamp(Draft &draft, Op op, ReceivedChange change) const {
        change.stamp.sequence += op == Op::Delete ? 0 : 1;
        return place(draft, op, change.stamp);
    }

    RowReader &reader_for(int layout) {
        if (readers_[layout] == nullptr)
            readers_[layout] =
                in_context(context_, [&] { return make<RowReader>(layouts_[layout], table_, *builder_); });
        return *readers_[layout];
    }

    void add_events(const ReceivedChange &change, const Rows &rows, RowReader &reader, Vector<Event> &events) {
        const History &history = builder_->history();
        std::optional<Event> deletion;
        if (rows.after.empty() || (!rows.before.empty() && !reader.same_key_text(rows.before, rows.after))) {
            const bool names_row = table_.has_deferrable_key && layouts_[change.layout].has_whole_old_rows;
            deletion = build(
                stamp(names_row ? reader.read_old_row(rows.before) : reader.read_key(rows.before), Op::Delete, change));
        }

        std::optional<Event> event;
        if (!rows.after.empty()) {
            const bool is_insert = change.message[0] == LOGICAL_REP_MSG_INSERT;
            const Draft &draft = stamp(reader.read(rows.after), is_insert ? Op::Insert : Op::Update, change);
            event = build(draft);
            if (is_insert)
                note_omitted_values(draft, change);
        }

        if (deletion && event && same_identity(history, deletion->cells, event->cells))
            deletion.reset();
        if (deletion && event) {
            event->op = Op::Insert;
            annotate_with_new_key(history, *deletion, event->cells);
            changing_keys_ = change.stamp.transaction;
        } else if (event && event->op == Op::Update && table_.has_deferrable_key &&
                   change.stamp.transaction == changing_keys_) {
            copy_reason = "a row was updated while another may have shared its key";
        }
        for (const std::optional<Event> &one : {deletion, event})
            if (one)
                events.push(*one);
    }

    // An update that brings a row into a row filter is sent as an insert, but without its TOASTed values.
    void note_omitted_values(const Draft &insert, const ReceivedChange &change) {
        for (int i = 0; i < insert.columns.size(); i++) {
            if (insert.columns[i].state != Given::State::Unchanged)
                continue;
            copy_reason = "a row came without its large values";
            for (FollowedColumn &column : table_.columns)
                if (column.place == builder_->history().columns[i].number && !column.is_unfilled &&
                    !column.first_change)
                    column.first_change = change.stamp;
        }
    }

    Span<const Layout> layouts_;
    Span<RowReader *> readers_;
    int64 loaded_sequence_;
    int64 last_sequence_;
    uint64 changing_keys_ = 0; // the last transaction that has changed a key
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace

int ChangeBatch::add_layout(const Layout &layout) {
    layouts_.push(layout);
    return layouts_.size() - 1;
}

void ChangeBatch::add(const ReceivedChange &change) {
    if (changes_ == nullptr) {
        // They must outlast the subtransaction in which they are received.
        file_owner_ = ResourceOwnerCreate(TopTransactionResourceOwner, "hevo changes");
        ResourceOwner owner = std::exchange(CurrentResourceOwner, file_owner_);
        changes_ = in_context(TopTransactionContext, [&] { return tuplestore_begin_heap(false, false, kilobytes_); });
        CurrentResourceOwner = owner;
        first_sequence_ = change.stamp.sequence;
    }
    last_sequence_ = change.stamp.sequence;
    if (Layout &layout = layouts_[change.layout]; !std::exchange(layout.is_used, true))
        find_unfilled_columns(layout, change.stamp);

    std::array<Datum, kFieldCount> values{TimestampTzGetDatum(change.stamp.time), Int64GetDatum(change.stamp.sequence),
                                          UInt64GetDatum(change.stamp.transaction), Int32GetDatum(change.layout),
                                          text_datum(change.message)};
    std::array<bool, kFieldCount> nulls{};
    tuplestore_putvalues(changes_, stored_layout(), values.data(), nulls.data());
    pfree(DatumGetPointer(values[kMessage]));
}

// The source describes a table anew after its DDL, so only the first change of a layout can be the first to show one.
void ChangeBatch::find_unfilled_columns(const Layout &layout, const ChangeStamp &change) {
    for (FollowedColumn &column : table_.columns) {
        const auto shows_it = [&](const SentColumn &sent) {
            return sent.followed == &column && !sent.has_other_type();
        };
        if (column.awaits_first_change && !column.first_change &&
            std::any_of(layout.columns.begin(), layout.columns.end(), shows_it) &&
            (!TransactionIdIsValid(column.altered_by) ||
             TransactionIdFollowsOrEquals(static_cast<TransactionId>(change.transaction), column.altered_by)))
            column.first_change = change;
    }
}

void ChangeBatch::load(const Follow &follow, int64 last_sequence, Work meanwhile) {
    const int64 loaded_sequence = follow.checkpoint.sequence;
    if (changes_ == nullptr || first_sequence_ > last_sequence || last_sequence_ <= loaded_sequence)
        return;
    StoredSource source(psprintf("the changes of %s", table_.name), stored_layout(), changes_);
    ChangeDecoder decoder(table_, layouts_, loaded_sequence, last_sequence);
    decoder.load(follow, source, [&](Request &request) {
        request.meanwhile = meanwhile;
        request.is_sole_writer = true;
        load_changes(request);
    });
    if (const char *damage = find_local_damage(table_.history))
        copy_reason_ = MemoryContextStrdup(context_, damage);
    if (decoder.copy_reason != nullptr)
        copy_reason_ = decoder.copy_reason;
}

void ChangeBatch::conclude(const Follow &follow) {
    // Not tuplestore_end(), which would write the file's buffer, and so fail again where the disk is full.
    if (std::exchange(changes_, nullptr) != nullptr) {
        for (const auto phase : {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS})
            ResourceOwnerRelease(file_owner_, phase, false, false);
        ResourceOwnerDelete(file_owner_);
    }
    for (FollowedColumn &column : table_.columns) {
        if (column.first_change && column.first_change->sequence <= follow.checkpoint.sequence)
            follow.store_first_change(table_, column);
        column.first_change.reset();
    }

    const char *reason = std::exchange(copy_reason_, nullptr);
    if (reason == nullptr || table_.copy_reason != nullptr || table_.is_leaving)
        return;
    if (starts_with(reason, "gap"))
        ereport(WARNING, errmsg("the history of table %s has a %s", table_.name, reason),
                errhint("Give the table, and each of its partitions, a replica identity that includes its key."));
    follow.ask_for_copy(table_, reason);
}

} // namespace hevo
