#include "derive/sweep.h"

namespace hevo::derive {
namespace {

// A row begins with its period, which the sort then finds without going through the rest.
enum { kSince, kUntil, kFirstField };

// How to keep values of one type, in the present context.
struct Storage {
    bool by_value;
    int16 length;

    void clear(NullableDatum &value) const {
        if (!by_value && !value.isnull)
            pfree(DatumGetPointer(value.value));
        value.isnull = true;
    }
    void assign(NullableDatum &target, NullableDatum value) const {
        clear(target);
        target = value;
        if (!by_value && !value.isnull)
            target.value = datumCopy(value.value, false, length);
    }
    bool same(NullableDatum left, NullableDatum right) const {
        return left.isnull || right.isnull ? left.isnull == right.isnull
                                           : datum_image_eq(left.value, right.value, by_value, length);
    }
};

// A column of the rows, with its type's equality if it is a group, and its combining function if it is a measure.
struct Field : Storage {
    FunctionCallInfo call;

    Datum apply(Datum left, Datum right) const {
        call->args[0] = {left, false};
        call->args[1] = {right, false};
        call->isnull = false;
        const Datum result = FunctionCallInvoke(call);
        if (call->isnull)
            elog(ERROR, "function %u returned NULL", call->flinfo->fn_oid);
        return result;
    }
};

// The rows in force. Node 1 is the root, node n has the children 2n and 2n + 1, and the leaves begin at `capacity_`.
class Tree {
public:
    Tree(Span<const Field> measures, MemoryContext scratch) : measures_(measures), scratch_(scratch) { grow(); }

    int size() const { return endings_.size(); }
    Time first_ending() const { return endings_[0].until; }
    void add(const Datum *values, const bool *nulls, Time until);
    void remove_first();
    const NullableDatum *total() { return combined(1); }

private:
    struct Ending {
        Time until;
        int leaf; // counted from the first

        bool operator<(const Ending &other) const { return until > other.until; }
    };

    NullableDatum *node(int number) const { return values_ + static_cast<std::ptrdiff_t>(number) * measures_.size(); }
    void outdate_above(int number);
    const NullableDatum *combined(int number);
    void grow();

    Span<const Field> measures_;
    MemoryContext scratch_;
    int capacity_ = 0;
    NullableDatum *values_ = nullptr;
    bool *is_outdated_ = nullptr;
    Vector<Ending> endings_ = make_vector<Ending>(); // a heap
    Vector<int> free_leaves_ = make_vector<int>();
};

void Tree::grow() {
    const int former_capacity = std::exchange(capacity_, std::max(2, 2 * capacity_));
    const std::size_t width = measures_.size();
    const std::size_t count = width * 2 * capacity_;
    NullableDatum *former = std::exchange(values_, ContextArena().array<NullableDatum>(count));
    std::fill_n(values_, count, NullableDatum{0, true});
    is_outdated_ = static_cast<bool *>(palloc0(2 * static_cast<Size>(capacity_)));
    std::fill_n(is_outdated_, capacity_, true);
    for (int leaf = capacity_ - 1; leaf >= former_capacity; leaf--)
        free_leaves_.push(leaf);
    if (former == nullptr)
        return;
    for (std::size_t i = 0; i < width * former_capacity; i++)
        measures_[static_cast<int>(i % width)].clear(former[i]);
    std::copy_n(former + width * former_capacity, width * former_capacity, node(capacity_));
    pfree(former);
}

void Tree::outdate_above(int number) {
    for (number /= 2; number > 0 && !is_outdated_[number]; number /= 2)
        is_outdated_[number] = true;
}

void Tree::add(const Datum *values, const bool *nulls, Time until) {
    if (free_leaves_.empty())
        grow();
    // The leaf that was freed last often has an outdated path already, as when a version replaces another.
    const int leaf = free_leaves_.back();
    free_leaves_.shrink(free_leaves_.size() - 1);
    for (int i = 0; i < measures_.size(); i++)
        measures_[i].assign(node(capacity_ + leaf)[i], {values[i], nulls[i]});
    outdate_above(capacity_ + leaf);
    endings_.push({until, leaf});
    std::push_heap(endings_.begin(), endings_.end());
}

void Tree::remove_first() {
    std::pop_heap(endings_.begin(), endings_.end());
    const int leaf = free_leaves_.push(endings_.back().leaf);
    endings_.shrink(size() - 1);
    for (int i = 0; i < measures_.size(); i++)
        measures_[i].clear(node(capacity_ + leaf)[i]);
    outdate_above(capacity_ + leaf);
}

const NullableDatum *Tree::combined(int number) {
    NullableDatum *result = node(number);
    if (!std::exchange(is_outdated_[number], false))
        return result;
    const NullableDatum *left = combined(2 * number);
    const NullableDatum *right = combined(2 * number + 1);
    for (int i = 0; i < measures_.size(); i++) {
        NullableDatum value = left[i].isnull ? right[i] : left[i];
        if (!left[i].isnull && !right[i].isnull)
            value.value = in_context(scratch_, [&] { return measures_[i].apply(left[i].value, right[i].value); });
        measures_[i].assign(result[i], value);
    }
    return result;
}

class Sweep final : public RowReceiver {
public:
    Sweep(Stages &stages, int group_count, Span<const Combination> measures)
        : stages_(stages), group_count_(group_count), measures_(measures) {}

    void begin(TupleDesc layout) override;
    void receive(TupleTableSlot &row) override;
    const Stage &finish();
    bool has_overflowed() const { return has_overflowed_; }

private:
    bool is_in_group(const TupleTableSlot &row) const;
    void start_tree(const TupleTableSlot &row, Time since);
    void advance_to(Time time);
    void extend_stretch(Time until);
    void write_stretch();
    void drain();

    Stages &stages_;
    int group_count_;
    Span<const Combination> measures_;
    MemoryContext tree_memory_ = new_context("hevo sweep");
    MemoryContext scratch_ = new_context("hevo sweep scratch");
    Stage *output_ = nullptr;
    Span<Field> fields_;
    Span<Datum> values_;
    Span<bool> nulls_;
    bool has_overflowed_ = false;

    Tree *tree_ = nullptr;
    Time now_ = kDawn; // all before it is in the output or in the stretch
    // The row that is written next, which grows while its values stay.
    Span<NullableDatum> stretch_;
    Time stretch_since_ = kDawn;
    Time stretch_until_ = kDawn;
};

void Sweep::begin(TupleDesc layout) {
    output_ = &stages_.add(layout);
    fields_ = make_array<Field>(group_count_ + measures_.size());
    values_ = make_array<Datum>(layout->natts);
    nulls_ = make_array<bool>(layout->natts);
    for (int i = 0; i < fields_.size(); i++) {
        const FormData_pg_attribute *attribute = TupleDescAttr(layout, kFirstField + i);
        auto *function = make<FmgrInfo>();
        fmgr_info(i < group_count_ ? get_opcode(lookup_type_cache(attribute->atttypid, TYPECACHE_EQ_OPR)->eq_opr)
                                   : measures_[i - group_count_].function,
                  function);
        auto *call = static_cast<FunctionCallInfo>(palloc(SizeForFunctionCallInfo(2)));
        InitFunctionCallInfoData(*call, function, 2, attribute->attcollation, nullptr, nullptr);
        fields_[i] = {{attribute->attbyval, attribute->attlen}, call};
    }
}

bool Sweep::is_in_group(const TupleTableSlot &row) const {
    for (int i = 0; i < group_count_; i++)
        if (stretch_[i].isnull != row.tts_isnull[kFirstField + i] ||
            (!row.tts_isnull[kFirstField + i] &&
             !DatumGetBool(fields_[i].apply(stretch_[i].value, row.tts_values[kFirstField + i]))))
            return false;
    return true;
}

void Sweep::start_tree(const TupleTableSlot &row, Time since) {
    tree_ = make<Tree>(fields_.part(group_count_, fields_.size()), scratch_);
    stretch_ = make_array<NullableDatum>(fields_.size(), NullableDatum{0, true});
    for (int i = 0; i < group_count_; i++)
        fields_[i].assign(stretch_[i], {row.tts_values[kFirstField + i], row.tts_isnull[kFirstField + i]});
    now_ = stretch_since_ = stretch_until_ = since;
}

void Sweep::receive(TupleTableSlot &row) {
    constexpr int kFewestRows = 64; // or sweeping again would gain little
    slot_getallattrs(&row);
    const Time since = DatumGetTimestampTz(row.tts_values[kSince]);
    const Time until = DatumGetTimestampTz(row.tts_values[kUntil]);
    if (tree_ != nullptr && !in_context(scratch_, [&] { return is_in_group(row); }))
        drain();
    if (tree_ != nullptr && tree_->size() >= kFewestRows && tree_memory_->mem_allocated > work_mem * Size{1024}) {
        has_overflowed_ = true;
        drain();
    }
    in_context(tree_memory_, [&] {
        if (tree_ == nullptr)
            start_tree(row, since);
        advance_to(since);
        tree_->add(row.tts_values + kFirstField + group_count_, row.tts_isnull + kFirstField + group_count_, until);
    });
    MemoryContextReset(scratch_);
}

void Sweep::advance_to(Time time) {
    while (tree_->size() > 0 && now_ < time) {
        CHECK_FOR_INTERRUPTS();
        extend_stretch(std::min(time, tree_->first_ending()));
        while (tree_->size() > 0 && tree_->first_ending() == now_)
            tree_->remove_first();
    }
    now_ = time;
}

void Sweep::extend_stretch(Time until) {
    const NullableDatum *total = tree_->total();
    bool continues = stretch_until_ == now_;
    for (int i = group_count_; i < fields_.size() && continues; i++)
        continues = fields_[i].same(stretch_[i], total[i - group_count_]);
    if (!continues) {
        write_stretch();
        stretch_since_ = now_;
        for (int i = group_count_; i < fields_.size(); i++)
            fields_[i].assign(stretch_[i], total[i - group_count_]);
    }
    now_ = stretch_until_ = until;
    MemoryContextReset(scratch_);
}

void Sweep::write_stretch() {
    if (stretch_since_ == stretch_until_)
        return;
    for (int i = 0; i < fields_.size(); i++) {
        values_[kFirstField + i] = stretch_[i].value;
        nulls_[kFirstField + i] = stretch_[i].isnull;
    }
    values_[kSince] = TimestampTzGetDatum(stretch_since_);
    values_[kUntil] = TimestampTzGetDatum(stretch_until_);
    tuplestore_putvalues(output_->rows, output_->layout, values_.begin(), nulls_.begin());
}

void Sweep::drain() {
    in_context(tree_memory_, [&] {
        advance_to(kNever);
        write_stretch();
    });
    tree_ = nullptr;
    MemoryContextReset(tree_memory_);
}

const Stage &Sweep::finish() {
    if (tree_ != nullptr)
        drain();
    MemoryContextDelete(tree_memory_);
    MemoryContextDelete(scratch_);
    return *output_;
}

} // namespace

const Stage &sweep(Stages &stages, const char *sql, ColumnSet groups, Span<const Combination> measures) {
    SqlList order;
    add_names(order, groups);
    order.add("since");
    SqlList list;
    list.add("since, until");
    add_names(list, groups);
    for (const Combination &measure : measures)
        list.add("%s", measure.column);
    for (;;) {
        Sweep pass(stages, groups.list().size(), measures);
        stages.run(psprintf("SELECT %s FROM (%s) x ORDER BY %s", list.sql(), sql, order.sql()), pass);
        const Stage &result = pass.finish();
        if (!pass.has_overflowed())
            return result;
        sql = result.sql();
    }
}

} // namespace hevo::derive
