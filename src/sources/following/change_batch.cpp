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
        constexpr std::array<Oid, kFieldCount> kTypes{TIMESTAMPTZOID, INT8OID, XIDOID, INT4OID, BYTEAOID};
        TupleDesc made = in_context(TopMemoryContext, [] { return CreateTemplateTupleDesc(kFieldCount); });
        for (int i = 0; i < kFieldCount; i++)
            TupleDescInitEntry(made, static_cast<AttrNumber>(i + 1), nullptr, kTypes[i], -1, 0);
        layout = made;
    }
    return layout;
}

ReceivedChange change_in(const TupleTableSlot *row) {
    const Datum *values = row->tts_values;
    return {DatumGetTimestampTz(values[kTime]), DatumGetInt64(values[kSequenceField]),
            DatumGetTransactionId(values[kTransaction]), DatumGetInt32(values[kLayout]), view_of(values[kMessage])};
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

// A delete has only the row before, and an insert only the row after. So has an update that leaves the identity alone.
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
    ChangeDecoder(const FollowedTable &table, Span<const Layout> layouts, int64 last_sequence)
        : TableDecoder(table), layouts_(layouts), readers_(make_array<RowReader *>(layouts.size())),
          last_sequence_(last_sequence) {}

    // Those that came and went between two looks at the catalog.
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
        if (change.sequence > last_sequence_)
            return;
        if (change.message[0] == LOGICAL_REP_MSG_TRUNCATE) {
            Draft draft(builder_->history());
            draft.log.id = Log::kNone;
            events.push(builder_->truncate(stamp(draft, Op::Delete, change)));
            return;
        }
        RowReader &reader = reader_for(change.layout);
        const Rows rows = rows_in(change.message, layouts_[change.layout]);
        if (!reader.has_key() || (change.message[0] != LOGICAL_REP_MSG_INSERT && !reader.tells_old_key(rows.before))) {
            copy_reason = "gap: changes came without the key";
            return;
        }
        decode_row(reader, rows.after.empty() ? rows.before : rows.after,
                   [&] { add_events(change, rows, reader, events); });
    }

    const char *copy_reason = nullptr;

private:
    Draft &stamp(Draft &draft, Op op, const ReceivedChange &change) const {
        draft.op = op;
        // To refuse a change from before the seal would stop the follow for good.
        draft.time = std::max(change.time, builder_->history().sealed_before);
        draft.sequence = change.sequence + (op == Op::Delete ? 0 : 1);
        if (builder_->history().audit)
            draft.transaction = psprintf("%u", change.transaction);
        return draft;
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
            Draft &draft =
                stamp(names_row ? reader.read(rows.before) : reader.read_key(rows.before), Op::Delete, change);
            draft.names_row = names_row;
            deletion = builder_->build(draft);
            draft.names_row = false;
        }

        std::optional<Event> event;
        if (!rows.after.empty()) {
            const bool is_insert = change.message[0] == LOGICAL_REP_MSG_INSERT;
            const Draft &draft = stamp(reader.read(rows.after), is_insert ? Op::Insert : Op::Update, change);
            event = builder_->build(draft);
            if (event && history.partial)
                restore_nulls(draft, *event);
            // An update that brings a row into a row filter is sent as an insert, but without its TOASTed values.
            if (is_insert && std::any_of(draft.columns.begin(), draft.columns.end(), is_unchanged))
                copy_reason = "a row came without its large values";
        }

        if (deletion && event && same_identity(history, deletion->cells, event->cells))
            deletion.reset();
        if (deletion && event) {
            event->op = Op::Insert;
            link_to_new_key(history, *deletion, event->cells);
            changing_keys_ = change.transaction;
        } else if (event && event->op == Op::Update && table_.has_deferrable_key &&
                   change.transaction == changing_keys_) {
            copy_reason = "a row was updated while another may have shared its key";
        }
        for (const std::optional<Event> &one : {deletion, event})
            if (one)
                events.push(*one);
    }

    static bool is_unchanged(const Given &given) { return given.state == Given::State::Unchanged; }

    // The source says what is unchanged, so its NULL is a NULL whatever the history's settings.
    static void restore_nulls(const Draft &draft, Event &event) {
        const Span<Cell> cells = make_array<Cell>(draft.columns.size());
        for (int i = 0; i < cells.size(); i++)
            if (draft.columns[i].state != Given::State::Null)
                cells[i] = event.cells[i];
        event.cells = cells.begin();
    }

    Span<const Layout> layouts_;
    Span<RowReader *> readers_;
    int64 last_sequence_;
    TransactionId changing_keys_ = InvalidTransactionId; // the last that has changed a key
    MemoryContext context_ = CurrentMemoryContext;
    EventBuilder *builder_ = nullptr;
};

} // namespace

int ChangeBatch::add_layout(const Layout &layout) {
    layouts_.push(layout);
    return layouts_.size() - 1;
}

void ChangeBatch::add(const ReceivedChange &change) {
    if (changes_ == nullptr) {
        changes_ = in_context(CurTransactionContext, [&] { return tuplestore_begin_heap(false, false, kilobytes_); });
        first_sequence_ = change.sequence;
    }
    std::array<Datum, kFieldCount> values{TimestampTzGetDatum(change.time), Int64GetDatum(change.sequence),
                                          TransactionIdGetDatum(change.transaction), Int32GetDatum(change.layout),
                                          text_datum(change.message)};
    std::array<bool, kFieldCount> nulls{};
    tuplestore_putvalues(changes_, stored_layout(), values.data(), nulls.data());
    pfree(DatumGetPointer(values[kMessage]));
}

void ChangeBatch::load(const Follow &follow, int64 last_sequence) {
    if (changes_ != nullptr) {
        StoredSource source(psprintf("the changes of %s", table_.name), stored_layout(),
                            std::exchange(changes_, nullptr));
        ChangeDecoder decoder(table_, layouts_, last_sequence);
        if (first_sequence_ <= last_sequence) {
            decoder.load(follow, source, [](Request &request) { load_changes(request); });
            if (has_only_one_load(table_.history))
                copy_reason_ = "the history was truncated";
        }
        source.discard();
        if (decoder.copy_reason != nullptr)
            copy_reason_ = decoder.copy_reason;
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
