// Rows that share a key within one transaction, as under a deferrable constraint.
#include <algorithm>

#include <gtest/gtest.h>

#include "support/record.h"

namespace hevo::test {
namespace {

Change enters(const std::string &row, Time time = ms(5)) {
    return with_op(Op::Insert, {time, row});
}

Change leaves(const std::string &row, Time time = ms(5)) {
    return with_op(Op::Delete, {time, row});
}

// The record has row "aa1" before. Each event is a load of its own, in every order.
void expect_periods(Batch transaction, const Periods &expected) {
    for (std::size_t place = 0; place < transaction.size(); place++)
        transaction[place].sequence = place;
    transaction.insert(transaction.begin(), {ms(1), "aa1"});
    const auto by_sequence = [](const Change &left, const Change &right) { return left.sequence < right.sequence; };
    do {
        Record record;
        for (const Change &change : transaction)
            record.load({change});
        ASSERT_EQ(record.periods(), expected) << testing::PrintToString(transaction);
    } while (std::next_permutation(transaction.begin(), transaction.end(), by_sequence));
}

TEST(Displaced, TheOldRowLeavesAfterTheNewOneHasCome) {
    expect_periods({enters("bb1"), leaves("aa1")}, {"aa 1..4", "bb 5.."});
    expect_periods({enters("aa1"), leaves("aa1")}, {"aa 1.."});
}

TEST(Displaced, ARowPassesThroughAKeyThatIsTaken) {
    expect_periods({enters("bb1"), leaves("bb1")}, {"aa 1.."});
    expect_periods({enters("bb1"), enters("cc1"), leaves("aa1"), leaves("cc1")}, {"aa 1..4", "bb 5.."});
}

TEST(Displaced, TheOldRowHasChangedWithNoEvent) {
    expect_periods({enters("bz1"), leaves("az1")}, {"aa 1..4", "bz 5.."});
    expect_periods({enters("-b1"), leaves("-c1")}, {"aa 1..4", "-b 5.."});
}

TEST(Displaced, BothRowsLeave) {
    expect_periods({enters("bb1"), leaves("aa1"), leaves("bb1")}, {"aa 1..4", "bb 5..5 deleted"});
}

TEST(Displaced, AnyOtherDeleteEndsTheRecord) {
    expect_periods({enters("bb1"), deletion(ms(5))}, {"aa 1..4", "bb 5..5 deleted"});
    expect_periods({enters("bb1"), leaves("---")}, {"aa 1..4", "bb 5..5 deleted"});
    expect_periods({enters("bb1"), leaves("aa1", ms(5) + 1)}, {"aa 1..4", "bb 5..5 deleted"});
}

} // namespace
} // namespace hevo::test
