#include "load/sorted_events.h"

#include "catalog/values.h"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace hevo {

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
    event->link += event->link != 0 ? shift : 0;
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
