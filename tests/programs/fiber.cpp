// Spins in a fiber of Boost.Context. Build with -lboost_context.
#include <boost/context/fiber.hpp>
#include <cstdio>

extern "C" __attribute__((noinline)) void in_fiber()
{
    std::puts("ready");
    std::fflush(stdout);
    for (volatile unsigned turns = 0;; turns = turns + 1) {
    }
}

int main()
{
    boost::context::fiber([](boost::context::fiber &&caller) {
        in_fiber();
        return std::move(caller);
    }).resume();
}
