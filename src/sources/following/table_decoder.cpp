#include "sources/following/table_decoder.h"

namespace hevo {
namespace {

int column_at_place(const History &history, int place) {
    for (int column = 0; place >= 0 && column < history.columns.size(); column++)
        if (history.columns[column].number == place)
            return column;
    return -1;
}

int column_for(const SentColumn &sent, const FollowedTable &table, const History &history) {
    if (sent.has_other_type() && sent.followed->former_place >= 0)
        return column_at_place(history, sent.followed->former_place);
    if (sent.followed != nullptr)
        return column_at_place(history, sent.followed->place);
    return takes_unknown_column(history, table, sent.name) ? find_name(history.column_names, sent.name) : -1;
}

} // namespace

// Never where any column is excluded: this might be that one, under a name that it had for a while.
bool takes_unknown_column(const History &history, const FollowedTable &table, const char *name) {
    const int column = find_name(history.column_names, name);
    return history.evolve && history.ignored.empty() && !is_reserved(name) &&
           (column < 0 || std::none_of(table.columns.begin(), table.columns.end(), [&](const FollowedColumn &one) {
                return one.place == history.columns[column].number;
            }));
}

RowReader::RowReader(const Layout &layout, const FollowedTable &table, EventBuilder &builder)
    : builder_(builder), draft_(builder.history()), old_row_(builder.history()) {
    const History &history = builder.history();
    old_row_.names_row = true;
    for (int position = 0; position < layout.columns.size(); position++) {
        const SentColumn &sent = layout.columns[position];
        const int column = column_for(sent, table, history);
        if (column < 0)
            continue;
        const bool is_key = history.is_key_column(column);
        if (is_key)
            key_.push(wires_.size());
        Wire &wire = wires_.push({position, column, is_key, sent.identifies_row, sent.followed});

        // Money is printed by the source's locale, so it takes the checks of a conversion.
        const Oid type = history.columns[column].base_type;
        if (sent.followed != nullptr && sent.type == sent.followed->type && type == sent.followed->local_type &&
            type != TEXTOID && type != MONEYOID) {
            Oid input;
            getTypeInputInfo(type, &input, &wire.input_parameter);
            fmgr_info(input, &wire.input);
            wire.type = type;
            wire.typmod = sent.typmod == sent.followed->typmod ? sent.followed->local_typmod : -1;
        }
    }
}

bool RowReader::has_key(SentRow after) const {
    const auto is_null = [&](int wire) { return after[wires_[wire].position].state == Given::State::Null; };
    return key_.size() == builder_.history().key.size() &&
           (after.empty() || std::none_of(key_.begin(), key_.end(), is_null));
}

bool RowReader::tells_old_key(SentRow before) const {
    return std::all_of(key_.begin(), key_.end(), [&](int wire) {
        return before.empty() ? wires_[wire].identifies_row : before[wires_[wire].position].state == Given::State::Set;
    });
}

bool RowReader::same_key_text(SentRow left, SentRow right) const {
    return std::all_of(key_.begin(), key_.end(),
                       [&](int wire) { return left[wires_[wire].position].text == right[wires_[wire].position].text; });
}

const char *RowReader::spelled_key(SentRow row) const {
    StringInfoData names;
    StringInfoData values;
    initStringInfo(&names);
    initStringInfo(&values);
    for (const int wire : key_) {
        const char *comma = names.len > 0 ? ", " : "";
        const std::string_view text = row[wires_[wire].position].text;
        appendStringInfo(&names, "%s%s", comma, builder_.history().column_names[wires_[wire].column]);
        appendStringInfo(&values, "%s%s", comma, pg_verifymbstr(text.data(), text.size(), true) ? abridged(text) : "?");
    }
    return psprintf("(%s)=(%s)", names.data, values.data);
}

// The stored row may differ from the source's in a column that is gone or unfilled, so these say nothing.
Draft &RowReader::read_old_row(SentRow row) {
    read(row, false);
    std::fill(old_row_.columns.begin(), old_row_.columns.end(), Given::unchanged());
    for (const Wire &wire : wires_)
        if (wire.is_key || (wire.followed != nullptr && !wire.followed->is_unfilled))
            old_row_.columns[wire.column] = draft_.columns[wire.column];
    return old_row_;
}

Draft &RowReader::read(SentRow row, bool key_only) {
    for (Wire &wire : wires_) {
        const SentValue &value = row[wire.position];
        draft_.columns[wire.column] = key_only && !wire.is_key           ? Given{}
                                      : value.state == Given::State::Set ? parse(wire, value.text)
                                                                         : Given{value.state};
    }
    return draft_;
}

Given RowReader::parse(Wire &wire, std::string_view text) {
    pg_verifymbstr(text.data(), static_cast<int>(text.size()), false);
    if (!OidIsValid(wire.type))
        return Given::text(text);

    const Column &target = builder_.history().columns[wire.column];
    unparsed_ = Given::of(CStringGetDatum(text.data()), CSTRINGOID);
    builder_.blame = {target.name, &unparsed_, nullptr, &target};
    const Datum value =
        InputFunctionCall(&wire.input, const_cast<char *>(text.data()), wire.input_parameter, wire.typmod);
    builder_.blame = {};
    return {Given::State::Set, wire.type, wire.typmod, value};
}

void TableDecoder::load(const Follow &follow, Source &source, Callback<Request &> load) {
    Request request{table_.history, &source};
    request.label = psprintf("follow %s", follow.name);
    request.logged_source = table_.name;
    request.is_live = true;
    request.decoder = this;

    ErrorContextCallback context{error_context_stack, add_context, this};
    error_context_stack = &context;
    load(request);
    error_context_stack = context.previous;
}

void TableDecoder::decode_row(const RowReader &reader, SentRow row, Work work) {
    reader_ = &reader;
    row_ = row;
    work();
    reader_ = nullptr;
}

Draft &TableDecoder::place(Draft &draft, Op op, const ChangeStamp &stamp) const {
    draft.op = op;
    // To refuse a change from before the seal would stop the follow for good.
    draft.time = std::max(stamp.time, builder_->history().sealed_before);
    draft.sequence = stamp.sequence;
    draft.log.id = Log::kNone;
    if (builder_->history().audit && stamp.transaction != 0)
        draft.transaction = psprintf(UINT64_FORMAT, stamp.transaction);
    return draft;
}

std::optional<Event> TableDecoder::build(const Draft &change) const {
    std::optional<Event> event = builder_->build(change);
    if (!event || !builder_->history().partial)
        return event;
    // The source says what is unchanged, so its NULL is a NULL whatever the history's settings.
    const Span<Cell> cells = make_array<Cell>(change.columns.size());
    for (int i = 0; i < cells.size(); i++)
        if (change.columns[i].state != Given::State::Null)
            cells[i] = event->cells[i];
    event->cells = cells.begin();
    return event;
}

void TableDecoder::add_context(void *self) {
    const auto &decoder = *static_cast<const TableDecoder *>(self);
    if (decoder.reader_ != nullptr)
        errcontext("following the row with key %s of table %s", decoder.reader_->spelled_key(decoder.row_),
                   decoder.table_.name);
}

} // namespace hevo
