// Sleeps under a template, an operator, an inlined function without linkage, and a lambda.
#include <cstdio>
#include <string>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile int sink;

namespace geometry
{
namespace
{
inline __attribute__((always_inline)) void rest(int seconds)
{
    sleep(seconds);
    sink = 1;
}
} // namespace

template <typename Number> struct Grid {
    KEEP std::string operator()(Number seconds, const char *text) const
    {
        rest(seconds);
        return text;
    }
};

KEEP void draw(int seconds)
{
    auto each = [](int count) KEEP { sink = Grid<int>()(count, "").size(); };
    each(seconds);
    sink = 2;
}
} // namespace geometry

int main(int argc, char **)
{
    std::puts("ready");
    std::fflush(stdout);
    geometry::draw(120 * argc);
    return sink;
}
