#include "load/event_codec.h"

#include "load/row_image.h"
#include "store/rows.h"

namespace hevo {
namespace {

// Positions, from 0. The identity follows the first two, and the trailer follows the identity.
enum Leader { kAbbreviation, kTime, kLeaderCount };
enum Trailer { kBody, kIngestion, kLoad, kOrder, kLink, kTrailerCount };
constexpr std::array<Oid, kTrailerCount> kTrailerTypes{BYTEAOID, INT8OID, INT8OID, INT8OID, JSONBOID};

// For the few events that have a subsequence, which follows this, or another log than the first event.
struct Position {
    Log log;
    std::size_t subsequence_size;
};

// What the sort never looks at is one attribute, as each costs time. Any position follows, and then the other cells.
struct Body {
    int32 varlena_header;
    Op op;
    Origin origin;
    bool names_row;
    bool has_position;
    int64 arrival;

    std::string_view rest() const { return {reinterpret_cast<const char *>(this + 1), VARSIZE(this) - sizeof(Body)}; }
};

Cell unless_usual(int64 value, int64 usual) {
    return value != usual ? cell_of(value) : Cell{};
}

} // namespace

EventCodec::EventCodec(const History &history)
    : history_(history), trailer_(kLeaderCount + history.identity.size()),
      layout_(CreateTemplateTupleDesc(trailer_ + kTrailerCount)),
      body_cells_(make_array<Cell>(history.columns.size())) {
    AttrNumber attribute = 1;
    while (attribute <= kLeaderCount)
        TupleDescInitEntry(layout_, attribute++, nullptr, INT8OID, -1, 0);
    for (const IdentityColumn &identity : history.identity)
        TupleDescInitEntry(layout_, attribute++, nullptr, history.columns[identity.column].base_type, -1, 0);
    for (const Oid type : kTrailerTypes)
        TupleDescInitEntry(layout_, attribute++, nullptr, type, -1, 0);
    compat::keep_aligned(layout_, trailer_ + kBody);
    initStringInfo(&body_);
    row_ = MakeSingleTupleTableSlot(layout_, &TTSOpsVirtual);
    if (!history.identity.empty())
        if (const IdentityColumn &first = history.identity[0];
            first.equal_as_bytes && is_plain_text(history.columns[first.column].base_type))
            abbreviated_column_ = first.column;
}

void EventCodec::learn_from(const Event &event) {
    usual_ingestion_ = event.ingested_at;
    usual_load_ = event.load;
    usual_log_ = event.log;
    if (abbreviates())
        first_key_size_ = view_of(event.cells[abbreviated_column_].value).copy(first_key_.data(), first_key_.size());
}

// PostgreSQL's own abbreviation is the first eight bytes, which keys such as "sub_..." largely share. This one is where
// and how the key departs from the first key, then the seven bytes from there on. It too keeps the order of bytes.
int64 EventCodec::abbreviation_of(const Event &event) const {
    constexpr int kBytes = sizeof(int64) - 1;
    const std::string_view key = view_of(event.cells[abbreviated_column_].value);
    const std::string_view first(first_key_.data(), first_key_size_);
    const std::size_t shared = std::mismatch(key.begin(), key.end(), first.begin(), first.end()).first - key.begin();
    const auto earliness = static_cast<int64>(first_key_.size() + 1 - shared);
    int64 code = key.substr(shared, 1) < first.substr(shared, 1) ? -earliness : earliness;
    for (std::size_t i = shared; i < shared + kBytes; i++)
        code = code * (1 << BITS_PER_BYTE) + (i < key.size() ? static_cast<uint8>(key[i]) : 0);
    if (key != first || history_.identity.size() > 1)
        return code;

    // A key with most of the events is likely to be the first. No other key has a 0 after it, which leaves six bytes
    // for the time.
    constexpr int64 kHalfRange = INT64CONST(1) << 47;
    return code + kHalfRange + std::clamp(event.time / kMillisecond, -kHalfRange, kHalfRange - 1);
}

Cell EventCodec::body_of(const Event &event) {
    std::copy_n(event.cells, body_cells_.size(), body_cells_.begin());
    for (const IdentityColumn &identity : history_.identity)
        body_cells_[identity.column] = {};
    body_.len = sizeof(Body);
    const bool has_position = !(event.log == usual_log_) || !event.subsequence.empty();
    if (has_position) {
        const Position position{event.log, event.subsequence.size()};
        appendBinaryStringInfo(&body_, reinterpret_cast<const char *>(&position), sizeof(position));
        if (!event.subsequence.empty())
            appendBinaryStringInfo(&body_, event.subsequence.data(), static_cast<int>(event.subsequence.size()));
        appendStringInfoSpaces(&body_, static_cast<int>(MAXALIGN(body_.len)) - body_.len);
    }
    append_image(history_, body_cells_.begin(), body_cells_.size(), body_);
    Body *body = new (body_.data) Body{0, event.op, event.origin, event.names_row, has_position, event.arrival};
    SET_VARSIZE(body, body_.len);
    return Cell::of(PointerGetDatum(body));
}

TupleTableSlot *EventCodec::pack(const Event &event) {
    const auto put = [&](Trailer trailer, const Cell &cell) { put_cell(*row_, trailer_ + trailer, cell); };
    ExecClearTuple(row_);
    if (!std::exchange(has_learnt_, true))
        learn_from(event);
    put_cell(*row_, kAbbreviation, cell_of(abbreviates() ? abbreviation_of(event) : 0));
    put_cell(*row_, kTime, cell_of(event.time));
    for (int i = 0; i < history_.identity.size(); i++)
        put_cell(*row_, kLeaderCount + i, event.cells[history_.identity[i].column]);
    put(kBody, body_of(event));
    put(kIngestion, unless_usual(event.ingested_at, usual_ingestion_));
    put(kLoad, unless_usual(event.load, usual_load_));
    put(kOrder, cell_of(event.sequence));
    put(kLink, link_cell(event.link));
    return ExecStoreVirtualTuple(row_);
}

Event EventCodec::unpack(MinimalTuple tuple, Cell *cells) {
    HeapTupleData whole{};
    whole.t_len = tuple->t_len + MINIMAL_TUPLE_OFFSET;
    whole.t_data = reinterpret_cast<HeapTupleHeader>(reinterpret_cast<char *>(tuple) - MINIMAL_TUPLE_OFFSET);
    heap_deform_tuple(&whole, layout_, row_->tts_values, row_->tts_isnull);

    const auto get = [&](Trailer trailer) { return cell_at(*row_, trailer_ + trailer); };
    const auto *body = reinterpret_cast<const Body *>(DatumGetPointer(row_->tts_values[trailer_ + kBody]));
    Event event;
    event.log = usual_log_;
    std::string_view image = body->rest();
    if (body->has_position) {
        const auto *position = reinterpret_cast<const Position *>(image.data());
        event.log = position->log;
        event.subsequence = image.substr(sizeof(Position), position->subsequence_size);
        image.remove_prefix(MAXALIGN(sizeof(Position) + position->subsequence_size));
    }
    read_image(history_, image, cells);
    for (int i = 0; i < history_.identity.size(); i++)
        cells[history_.identity[i].column] = cell_at(*row_, kLeaderCount + i);

    event.time = DatumGetInt64(row_->tts_values[kTime]);
    event.cells = cells;
    event.op = body->op;
    event.origin = body->origin;
    event.names_row = body->names_row;
    event.arrival = body->arrival;
    event.ingested_at = number_in(get(kIngestion)).value_or(usual_ingestion_);
    event.load = number_in(get(kLoad)).value_or(usual_load_);
    event.sequence = number_in(get(kOrder));
    event.link = get(kLink).value;
    event.fresh = true;
    return event;
}

} // namespace hevo
