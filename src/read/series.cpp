#include "read/series.h"

#include "pg/json.h"
#include "pg/query_rows.h"

extern "C" {
#include "catalog/pg_operator.h"
}

namespace hevo {
namespace {

Datum copy_of_varlena(Datum value) {
    return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
}

// NaN and the infinities cannot be subtracted again, so they are counted. NaN counts as both infinities.
struct Figures {
    int64 records = 0;
    Numeric finite = nullptr; // stands for 0
    int64 highs = 0;
    int64 lows = 0;

    static Figures of(int64 records, Numeric total);
    void add(const Figures &other, int sign);
    Datum total() const;
};

Figures Figures::of(int64 records, Numeric total) {
    if (total == nullptr || !(numeric_is_nan(total) || numeric_is_inf(total)))
        return {records, total};
    const double value = DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(total)));
    return {records, nullptr, value < 0 ? 0 : 1, value > 0 ? 0 : 1};
}

void Figures::add(const Figures &other, int sign) {
    records += sign * other.records;
    highs += sign * other.highs;
    lows += sign * other.lows;
    if (other.finite == nullptr)
        return;
    Numeric former = finite != nullptr ? finite : int64_to_numeric(0);
    finite = DatumGetNumeric(DirectFunctionCall2(sign > 0 ? numeric_add : numeric_sub, NumericGetDatum(former),
                                                 NumericGetDatum(other.finite)));
    pfree(former);
}

Datum Figures::total() const {
    if (highs > 0 || lows > 0)
        return parsed(lows == 0 ? "Infinity" : highs == 0 ? "-Infinity" : "NaN", NUMERICOID);
    return NumericGetDatum(finite != nullptr ? finite : int64_to_numeric(0));
}

class Sweep {
public:
    explicit Sweep(const Series &series);

    void begin_group(Datum labels);
    void add(InstantSpan span, const Figures &figures);
    void write(TupleDesc layout, Tuplestorestate *result);

private:
    struct Group {
        Datum labels;
        int64 records = 0;
        Datum total = 0; // stands for 0
    };

    void end_group();

    const Series &series_;
    MemoryContext context_ = CurrentMemoryContext;
    Vector<Group> groups_ = make_vector<Group>();

    // The present group's edges, by instant, and the instants that have one.
    MemoryContext edge_context_ = new_context("hevo series edges");
    Span<std::optional<Figures>> edges_;
    Vector<int> edged_ = make_vector<int>();

    // The figures that a group has from an instant on: the instant's place, the group's, the count and the sum.
    TupleDesc change_layout_ = layout_of({INT4OID, INT4OID, INT8OID, NUMERICOID});
    TupleTableSlot *added_ = MakeSingleTupleTableSlot(change_layout_, &TTSOpsVirtual);
    Tuplesortstate *changes_;
};

Sweep::Sweep(const Series &series)
    : series_(series), edges_(make_array<std::optional<Figures>>(series.instants.size())) {
    AttrNumber instant = 1;
    Oid order = Int4LessOperator;
    Oid collation = InvalidOid;
    bool nulls_first = false;
    changes_ = tuplesort_begin_heap(change_layout_, 1, &instant, &order, &collation, &nulls_first, work_mem, nullptr,
                                    TUPLESORT_NONE);
}

void Sweep::begin_group(Datum labels) {
    end_group();
    groups_.push({in_context(context_, [&] { return copy_of_varlena(labels); })});
}

void Sweep::add(InstantSpan span, const Figures &figures) {
    if (groups_.empty() || span.first < 0 || span.first >= span.end || span.end > edges_.size())
        elog(ERROR, "a series has a span outside its instants or groups");
    for (const auto &[instant, sign] : {std::pair(span.first, 1), std::pair(span.end, -1)}) {
        if (instant == edges_.size())
            continue;
        std::optional<Figures> &edge = edges_[instant];
        if (!edge) {
            edge = Figures{};
            edged_.push(instant);
        }
        in_context(edge_context_, [&, sign = sign] { edge->add(figures, sign); });
    }
}

void Sweep::end_group() {
    MemoryContext outer = MemoryContextSwitchTo(edge_context_);
    std::sort(edged_.begin(), edged_.end());
    Figures so_far;
    for (const int instant : edged_) {
        so_far.add(*std::exchange(edges_[instant], std::nullopt), 1);
        const std::array values{Int32GetDatum(instant), Int32GetDatum(groups_.size() - 1),
                                Int64GetDatum(so_far.records), so_far.total()};
        ExecClearTuple(added_);
        std::copy(values.begin(), values.end(), added_->tts_values);
        std::fill_n(added_->tts_isnull, values.size(), false);
        tuplesort_puttupleslot(changes_, ExecStoreVirtualTuple(added_));
    }
    edged_.shrink(0);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(edge_context_);
}

void Sweep::write(TupleDesc layout, Tuplestorestate *result) {
    end_group();
    tuplesort_performsort(changes_);
    TupleTableSlot *change = MakeSingleTupleTableSlot(change_layout_, &TTSOpsMinimalTuple);
    const auto next_change = [&] {
        const bool has_next = tuplesort_gettupleslot(changes_, true, false, change, nullptr);
        if (has_next)
            slot_getallattrs(change);
        return has_next ? DatumGetInt32(change->tts_values[0]) : -1;
    };
    const Datum zero = Figures().total();
    for (int instant = 0, changed = next_change(); instant < series_.instants.size(); instant++) {
        for (; changed == instant; changed = next_change()) {
            Group &group = groups_[DatumGetInt32(change->tts_values[1])];
            group.records = DatumGetInt64(change->tts_values[2]);
            if (group.total != 0)
                pfree(DatumGetPointer(group.total));
            group.total = copy_of_varlena(change->tts_values[3]);
        }
        for (const Group &group : groups_) {
            CHECK_FOR_INTERRUPTS();
            std::array values{TimestampTzGetDatum(series_.instants[instant]), group.labels,
                              Int64GetDatum(group.records), group.total != 0 ? group.total : zero};
            std::array nulls{false, false, false, !series_.has_total};
            tuplestore_putvalues(result, layout, values.data(), nulls.data());
        }
    }
    ExecDropSingleTupleTableSlot(change);
    ExecDropSingleTupleTableSlot(added_);
    tuplesort_end(changes_);
}

} // namespace

void write_series(const Series &series, TupleDesc layout, Tuplestorestate *result) {
    enum Column { kLabels, kSpan, kRecords, kTotal };
    SPI_connect();
    const QueryRows spans(series.query, series.parameters, layout_of({JSONBOID, INT8OID, INT8OID, NUMERICOID}), true);
    Sweep sweep(series);
    if (!series.has_groups)
        sweep.begin_group(JsonObjectBuilder().finish());
    spans.visit([&](const TupleTableSlot &row) {
        if (!row.tts_isnull[kLabels])
            sweep.begin_group(row.tts_values[kLabels]);
        sweep.add(InstantSpan::unpacked(DatumGetInt64(row.tts_values[kSpan])),
                  Figures::of(DatumGetInt64(row.tts_values[kRecords]),
                              row.tts_isnull[kTotal] ? nullptr : DatumGetNumeric(row.tts_values[kTotal])));
    });
    sweep.write(layout, result);
    SPI_finish();
}

} // namespace hevo
