#include "sources/following/copy.h"

#include "catalog/cache.h"
#include "catalog/rights.h"
#include "engine/safe_time.h"
#include "engine/scans.h"
#include "sources/following/table_decoder.h"
#include "sources/loading/changes.h"
#include "sources/snapshots/snapshot.h"

namespace hevo {
namespace {

const char *query_for(const FollowedTable &table) {
    StringInfoData columns;
    initStringInfo(&columns);
    // Always quoted, as the source's version may have keywords that ours lacks.
    for (const SentColumn &column : Layout::of_catalog(table).columns)
        appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "", quoted(column.name, '"'));
    StringInfoData query;
    initStringInfo(&query);
    for (const char *part : table.rows_from)
        appendStringInfo(&query, "%sSELECT %s FROM %s", query.len > 0 ? " UNION ALL " : "", columns.data, part);
    return query.len > 0 ? query.data : "SELECT WHERE false";
}

TupleDesc line_layout() {
    TupleDesc layout = CreateTemplateTupleDesc(1);
    TupleDescInitEntry(layout, 1, "line", BYTEAOID, -1, 0);
    return layout;
}

// Each row is a line of COPY's text format.
class CopySource final : public Source {
public:
    CopySource(Connection &connection, const FollowedTable &table)
        : Source(psprintf("the copy of %s", table.name), line_layout()), connection_(connection),
          command_(psprintf("COPY (%s) TO STDOUT", query_for(table))) {}

    bool is_parallel_safe() const override { return true; }

    void scan(RowVisitor visit) override {
        MemoryContext per_row = new_context("hevo copied row");
        TupleTableSlot *row = MakeSingleTupleTableSlot(layout(), &TTSOpsVirtual);
        connection_.run(command_);
        for (std::string_view line = connection_.receive(); !line.empty(); line = connection_.receive()) {
            in_context(per_row, [&] {
                ExecClearTuple(row);
                row->tts_values[0] = text_datum(line);
                row->tts_isnull[0] = false;
                visit(ExecStoreVirtualTuple(row));
            });
            MemoryContextReset(per_row);
        }
        ExecDropSingleTupleTableSlot(row);
        MemoryContextDelete(per_row);
    }

private:
    Connection &connection_;
    const char *command_;
};

// COPY TO writes no other escapes than these, and a backslash before a backslash.
char unescaped(char letter) {
    const std::size_t place = std::string_view("bfnrtv").find(letter);
    return place != std::string_view::npos ? "\b\f\n\r\t\v"[place] : letter;
}

SentRow split_line(std::string_view line, int width) {
    const Span<SentValue> values = make_array<SentValue>(width);
    char *out = static_cast<char *>(palloc(line.size()));
    for (SentValue &value : values) {
        const std::size_t length = line.find(&value == &values.back() ? '\n' : '\t');
        if (length == std::string_view::npos)
            ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION), errmsg("the source sent too few columns"));
        const std::string_view field = line.substr(0, length);
        line.remove_prefix(length + 1);
        if (field == "\\N")
            continue;
        const char *start = out;
        for (std::size_t i = 0; i < length; i++)
            *out++ = field[i] == '\\' && i + 1 < length ? unescaped(field[++i]) : field[i];
        value = {Given::State::Set, {start, static_cast<std::size_t>(out - start)}};
        *out++ = '\0';
    }
    return values;
}

class CopyDecoder final : public TableDecoder {
public:
    explicit CopyDecoder(const FollowedTable &table) : TableDecoder(table), layout_(Layout::of_catalog(table)) {}

    void bind(EventBuilder &builder) override {
        builder_ = &builder;
        reader_ = make<RowReader>(layout_, table_, builder);
    }

    void decode(TupleTableSlot *line, Vector<Event> &events) override {
        const SentRow row = split_line(view_of(line->tts_values[0]), layout_.columns.size());
        decode_row(*reader_, row, [&] {
            if (const std::optional<Event> event = builder_->build(reader_->read(row)))
                events.push(*event);
        });
    }

private:
    Layout layout_;
    RowReader *reader_ = nullptr;
};

// Reads the rows of Follow::read_fillings().
class FillingDecoder final : public TableDecoder {
public:
    explicit FillingDecoder(const FollowedTable &table) : TableDecoder(table) {}

    void bind(EventBuilder &builder) override {
        builder_ = &builder;
        draft_ = make<Draft>(builder.history());
        std::fill(draft_->columns.begin(), draft_->columns.end(), Given::unchanged());
    }

    void decode(TupleTableSlot *row, Vector<Event> &events) override {
        enum { kTime, kSequenceField, kFirstColumn };
        for (int i = kFirstColumn; i < row->tts_nvalid; i++) {
            Form_pg_attribute field = TupleDescAttr(row->tts_tupleDescriptor, i);
            draft_->columns[find_name(builder_->history().column_names, NameStr(field->attname))] =
                row->tts_isnull[i] ? Given::null() : Given::of(row->tts_values[i], getBaseType(field->atttypid));
        }
        const ChangeStamp stamp{DatumGetTimestampTz(row->tts_values[kTime]),
                                DatumGetInt64(row->tts_values[kSequenceField]), 0};
        if (const std::optional<Event> event = build(place(*draft_, Op::Update, stamp)))
            events.push(*event);
    }

private:
    Draft *draft_ = nullptr;
};

LoadEntry load_copy(Source &rows, const Follow &follow, const FollowedTable &table, Time at) {
    LoadEntry entry;
    CopyDecoder decoder(table);
    decoder.load(follow, rows, [&](Request &request) {
        request.at = at;
        request.max_deleted = 1; // it cannot have been cut short
        request.label = psprintf("%s: %s", request.label, table.copy_reason);
        entry = load_snapshot(request, true);
    });
    return entry;
}

void fill_in(const Follow &follow, const FollowedTable &table, std::optional<LoadId> copy) {
    follow.read_fillings(table, copy, [&](Source &events) {
        FillingDecoder decoder(table);
        decoder.load(follow, events, [&](Request &request) {
            request.label = psprintf("%s: values that its changes left out", request.label);
            load_changes(request);
        });
    });
}

} // namespace

bool lock_source_table(Connection &source, const FollowedTable &table) {
    // Unlike LOCK TABLE, this needs no more rights than the copy.
    return source.try_to_run(psprintf("%s LIMIT 0", query_for(table)),
                             {ERRCODE_UNDEFINED_TABLE, ERRCODE_UNDEFINED_COLUMN});
}

Time time_for_copy(const FollowedTable &table, Time clock) {
    check_may_load(table.history);
    const History &history = open_history(table.history, AccessShareLock);
    // A history that this follow has not been feeding may know of times after the source's present.
    Time last = kDawn;
    if (!table.is_streamed) {
        scan_versions(history, {}, [&](const Version &version) {
            last = std::max(last, version.ending.active ? version.valid_from : version.ending.valid_to);
        });
        scan_memos(history, {}, [&](const Memo &memo) { last = std::max(last, memo.millisecond); });
    }
    return next_safe_time(history, clock, last + kMillisecond - 1);
}

void copy_table(Connection &source, const Follow &follow, FollowedTable &table, Time at) {
    CopySource rows(source, table);
    fill_in(follow, table, {});
    const LoadEntry copy = load_copy(rows, follow, table, at);
    if (copy.versions_added > 0)
        fill_in(follow, table, copy.id);
    follow.note_copied(table, copy.id);
}

void close_records(const Follow &follow, Oid history, const char *table_name, Time at) {
    FollowedTable gone{};
    gone.name = table_name;
    gone.history = history;
    gone.is_streamed = true;
    gone.copy_reason = "the table is gone";
    StoredSource no_rows("no rows", line_layout(), tuplestore_begin_heap(false, false, work_mem));
    load_copy(no_rows, follow, gone, time_for_copy(gone, at));
    no_rows.discard();
}

} // namespace hevo
