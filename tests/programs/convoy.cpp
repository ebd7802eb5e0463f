// Six clerks queue for a std::mutex inside an object. Its holder is in slow_disk, and never in outside.
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>

namespace bank
{
struct Ledger {
    long entries[10];
    std::mutex lock;
} ledger;

__attribute__((noinline)) void slow_disk()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(8));
}

__attribute__((noinline)) void outside()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
}

__attribute__((noinline)) void post_entry()
{
    std::lock_guard<std::mutex> guard(ledger.lock);
    slow_disk();
}
} // namespace bank

int main()
{
    for (int i = 0; i < 6; i++)
        std::thread([] {
            for (;; bank::outside())
                bank::post_entry();
        }).detach();
    std::puts("ready");
    std::fflush(stdout);
    std::this_thread::sleep_for(std::chrono::seconds(120));
}
