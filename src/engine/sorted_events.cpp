#include "engine/sorted_events.h"

#include "catalog/values.h"
#include "engine/row_image.h"
#include "engine/rows.h"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace hevo {
namespace {

// Positions, from 0. The identity follows the first two, and the trailer follows the identity.
enum Leader { kAbbreviation, kTime, kLeaderCount };
enum Trailer { kBody, kIngestion, kLoad, kOrder, kAnnotation, kTrailerCount };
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
    put(kAnnotation, cell_unless_null(event.annotation));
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
    event.annotation = get(kAnnotation).value;
    event.fresh = true;
    return event;
}

SortedEvents::SortedEvents(const History &history)
    : history_(history), context_(CurrentMemoryContext), key_context_(new_context("hevo sorted key")),
      key_(make_array<Cell>(history.columns.size())) {}

void SortedEvents::begin_sort() {
    codec_ = make<EventCodec>(history_);
    next_cells_ = make_array<Cell>(history_.columns.size());
    lookahead_cells_ = make_array<Cell>(history_.columns.size());
    Vector<AttrNumber> attributes = make_vector<AttrNumber>();
    Vector<Oid> operators = make_vector<Oid>();
    Vector<Oid> collations = make_vector<Oid>();
    const auto sort_by = [&](AttrNumber attribute, Oid less_than, Oid collation) {
        attributes.push(attribute);
        operators.push(less_than);
        collations.push(collation);
    };
    if (codec_->abbreviates())
        sort_by(EventCodec::kAbbreviationAttribute, Int8LessOperator, InvalidOid);
    AttrNumber attribute = EventCodec::kFirstIdentityAttribute;
    for (const IdentityColumn &identity : history_.identity) {
        // Equal keys need only be adjacent, and bytes sort fastest.
        const Oid collation = history_.columns[identity.column].type.collation;
        sort_by(attribute++, identity.operations->lt_opr,
                OidIsValid(collation) && identity.equal_as_bytes ? C_COLLATION_OID : collation);
    }
    sort_by(EventCodec::kTimeAttribute, Int8LessOperator, InvalidOid);
    sort_ = tuplesort_begin_heap(codec_->layout(), attributes.size(), attributes.begin(), operators.begin(),
                                 collations.begin(), make_array<bool>(attributes.size()).begin(), kilobytes_, nullptr,
                                 TUPLESORT_NONE);
    tuplesort_puttupleslot(sort_, codec_->pack(next_));
}

void SortedEvents::add(const Event &event) {
    oldest_ = std::min(oldest_, event.time);
    if (count_++ == 0) {
        next_ = event;
        next_.fresh = has_next_ = true;
        in_context(context_, [&] { copy_contents(history_, next_); });
        return;
    }
    if (sort_ == nullptr)
        in_context(context_, [&] { begin_sort(); });
    tuplesort_puttupleslot(sort_, codec_->pack(event));
}

void SortedEvents::sort() {
    if (sort_ == nullptr)
        return;
    tuplesort_performsort(sort_);
    TuplesortInstrumentation method;
    tuplesort_get_stats(sort_, &method);
    // Only a sort in memory leaves its tuples where they are.
    if (method.spaceType == SORT_SPACE_TYPE_MEMORY)
        most_ahead_ = ahead_.size();
    fetch();
}

// Sorted tuples lie all over memory, and asking for several at once lets the waits for them overlap. Storing one in a
// slot would wait for it, so this takes the call that hands over the bare pointer.
void SortedEvents::read_ahead() {
    unread_ = {ahead_.data(), static_cast<int>(std::min<int64>(most_ahead_, count_ - read_count_))};
    read_count_ += unread_.size();
    has_read_ahead_ = true;
    for (MinimalTuple &tuple : unread_) {
        tuple = reinterpret_cast<MinimalTuple>(tuplesort_getheaptuple(sort_, true));
        prefetch_row(tuple);
    }
}

void SortedEvents::fetch() {
    if (unread_.empty() && sort_ != nullptr)
        read_ahead();
    has_next_ = !unread_.empty();
    if (!has_next_)
        return;
    tuple_ = unread_[0];
    unread_ = unread_.part(1, unread_.size());
    next_ = codec_->unpack(tuple_, next_cells_.begin());
}

void SortedEvents::visit_lookahead(Callback<const Event &> visit) {
    for (MinimalTuple tuple : unread_)
        visit(codec_->unpack(tuple, lookahead_cells_.begin()));
}

const Cell *SortedEvents::next_key() {
    if (!has_next_)
        return nullptr;
    MemoryContextReset(key_context_);
    for (const IdentityColumn &identity : history_.identity) {
        const Column &column = history_.columns[identity.column];
        key_[identity.column] = Cell::of(in_context(key_context_, [&] {
            return datumCopy(next_.cells[identity.column].value, column.by_value, column.length);
        }));
    }
    has_next_of_key_ = true;
    instant_ = kNever;
    return key_.begin();
}

void SortedEvents::skip() {
    CHECK_FOR_INTERRUPTS();
    fetch();
    // With no identity, each event is a record of its own.
    has_next_of_key_ = has_next_ && !history_.identity.empty() && same_identity(history_, key_.begin(), next_.cells);
}

// One allocation holds the event, its cells and a copy of the tuple that they point into.
Event *SortedEvents::take() {
    if (sort_ == nullptr) {
        skip();
        return make<Event>(next_);
    }
    check_instant_size();
    const int width = history_.columns.size();
    char *memory = static_cast<char *>(palloc(sizeof(Event) + width * sizeof(Cell) + tuple_->t_len));
    auto *event = new (memory) Event(next_);
    auto *cells = reinterpret_cast<Cell *>(memory + sizeof(Event));
    memcpy(static_cast<void *>(cells + width), tuple_, tuple_->t_len);

    const Value shift = reinterpret_cast<Value>(cells + width) - reinterpret_cast<Value>(tuple_);
    for (int i = 0; i < width; i++) {
        cells[i] = next_cells_[i];
        if (cells[i].is_set() && !history_.columns[i].by_value)
            cells[i].value += shift;
    }
    event->cells = cells;
    event->annotation += event->annotation != 0 ? shift : 0;
    if (const std::string_view bytes = next_.subsequence; !bytes.empty())
        event->subsequence = {reinterpret_cast<const char *>(reinterpret_cast<Value>(bytes.data()) + shift),
                              bytes.size()};
    skip();
    return event;
}

// The events of one key in one millisecond are ordered and folded in memory.
void SortedEvents::check_instant_size() {
    constexpr int64 kAlwaysAllowed = 1000;
    constexpr int64 kBookkeeping = 512;
    const Time millisecond = next_millisecond();
    if (std::exchange(instant_, millisecond) != millisecond)
        instant_events_ = instant_bytes_ = 0;
    instant_bytes_ += tuple_->t_len + kBookkeeping + history_.columns.size() * static_cast<int64>(sizeof(Cell));
    if (++instant_events_ > kAlwaysAllowed && instant_bytes_ > maintenance_work_mem * INT64CONST(1024))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("record %s has too many events in one millisecond", spelled_identity(history_, key_.begin())),
                errhint("Check the history's key and the rows' times, or raise maintenance_work_mem."));
}

void SortedEvents::close() {
    if (sort_ != nullptr)
        tuplesort_end(sort_);
}

} // namespace hevo
