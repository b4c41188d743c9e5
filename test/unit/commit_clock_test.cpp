#include <gtest/gtest.h>

#include "sources/following/commit_clock.h"

namespace hevo::test {
namespace {

constexpr Time kSecond = 1000 * kMillisecond;
constexpr Time kStart = 1000 * kSecond;
constexpr Time kNow = kStart + 100 * kSecond;

class Commits : public testing::Test {
protected:
    Time own(Time time) { return previous_ = clock_.time_for({time, false}, previous_, kNow); }
    Time replayed(Time time) { return previous_ = clock_.time_for({time, true}, previous_, kNow); }

private:
    CommitClock clock_;
    Time previous_ = kDawn;
};

TEST_F(Commits, KeepTheirTimesButNeverFall) {
    EXPECT_EQ(own(kStart + 10), kStart + 10);
    EXPECT_EQ(own(kStart + 20), kStart + 20);
    EXPECT_EQ(own(kStart - 5), kStart + 20);
    EXPECT_EQ(own(kStart + kMillisecond), kStart + kMillisecond);
}

TEST_F(Commits, OfAnOriginTakeTheNextMillisecondUnlessTheirTimeIsPossible) {
    own(kStart);
    EXPECT_EQ(replayed(0), kStart + kMillisecond);
    EXPECT_EQ(replayed(0), kStart + 2 * kMillisecond);
    EXPECT_EQ(replayed(kNow + 1), kStart + 3 * kMillisecond);
    EXPECT_EQ(replayed(kStart + kSecond), kStart + kSecond);
}

TEST_F(Commits, StayApartAfterTheClockStepsBack) {
    own(kStart);
    EXPECT_EQ(own(kStart - kSecond), kStart + kMillisecond);
    EXPECT_EQ(own(kStart - kSecond + 5 * kMillisecond), kStart + 2 * kMillisecond);
}

TEST_F(Commits, ThatOvertakeEachOtherGainNoLead) {
    Time last = 0;
    for (Time time = kStart; time < kStart + kSecond; time += 100) {
        own(time);
        last = own(time - 3 * kMillisecond);
    }
    EXPECT_LT(last, kStart + kSecond);
}

} // namespace
} // namespace hevo::test
