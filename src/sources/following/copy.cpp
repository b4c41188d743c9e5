#include "sources/following/copy.h"

#include "sources/following/table_decoder.h"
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
    EventBuilder *builder_ = nullptr;
    RowReader *reader_ = nullptr;
};

} // namespace

bool lock_source_table(Connection &source, const FollowedTable &table) {
    // Unlike LOCK TABLE, this needs no more rights than the copy.
    return source.try_to_run(psprintf("%s LIMIT 0", query_for(table)),
                             {ERRCODE_UNDEFINED_TABLE, ERRCODE_UNDEFINED_COLUMN});
}

void copy_table(Connection &source, const Follow &follow, const FollowedTable &table, Time at) {
    CopySource rows(source, table);
    CopyDecoder decoder(table);
    decoder.load(follow, rows, [&](Request &request) {
        request.at = at;
        request.max_deleted = 1; // it cannot have been cut short
        request.label = psprintf("%s: %s", request.label, table.copy_reason);
        load_snapshot(request, true);
    });
}

} // namespace hevo
